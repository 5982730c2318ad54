"""Random migrations, each with a correct rewrite and one with a planted mistake.

`python tests/generated.py FIRST LAST` counts what the checker gets wrong over those seeds.
"""

import collections
import itertools
import sys
import time
from dataclasses import dataclass, replace

import keras
import numpy as np
import tensorflow as tf

import compare
from eager import optimizers as ports

v1 = tf.compat.v1

OPTIMIZERS = {
    "sgd": (v1.train.GradientDescentOptimizer, keras.optimizers.SGD),
    "momentum": (
        lambda rate: v1.train.MomentumOptimizer(rate, 0.9),
        lambda rate: keras.optimizers.SGD(rate, momentum=0.9),
    ),
    "adam": (v1.train.AdamOptimizer, lambda rate: keras.optimizers.Adam(rate, epsilon=1e-8)),
    "adagrad": (
        v1.train.AdagradOptimizer,
        lambda rate: keras.optimizers.Adagrad(rate, epsilon=0.0),
    ),
    "rmsprop": (v1.train.RMSPropOptimizer, ports.RMSPropOptimizer),
}
# Each mistake, and the kinds of cause that describe it.
MISTAKES = {
    "rate": ["learning-rate"],
    "late rate": ["schedule"],
    "sum": ["loss-scale"],
    "frozen": ["frozen-variable"],
    "skipped batch": ["batch-order"],
    "length": ["step-count"],
    "penalty": ["regularization"],
    "targets": ["data"],
    "start constant": ["start"],
    "start mean": ["start"],
    "start spread": ["start"],
    "average decay": ["state"],
    "shrink factor": ["assignment"],
    "no roll back": ["assignment"],
    "no final restore": ["assignment"],
    "test data": ["evaluation"],
    "float32": ["dtype"],
    "columns": ["column-order"],
    "keep for rate": ["randomness"],
}
ROWS = 48
SAVE_AFTER, EVALUATE_EVERY, ASSIGN_AFTER = 4, 10, 13
DECAY, DROP_RATE = 0.9, 0.25


@dataclass(frozen=True)
class Case:
    seed: int
    model: str
    loss: str
    optimizer: str
    dtype: str
    x_scale: float
    y_scale: float
    zero_start: bool
    batch: int
    updates: int
    style: str
    swapped: bool
    hidden_layers: int = 2  # unless the model is linear
    averages: bool = False  # keeps moving averages of the weights
    midway: str | None = None  # "shrink" or "roll back" the weights, after ASSIGN_AFTER
    restores: bool = False  # ends with the saved weights
    checkpoints: bool = False  # saves them in a file, and not in NumPy
    evaluates: bool = False
    dropout: bool = False
    shuffles: tuple[str | None, str | None] = (None, None)  # each side's: "numpy" or "dataset"
    mistake: str | None = None

    @property
    def when(self):
        """The first update that the mistake changes. The start is 0."""
        return {
            "late rate": 8,
            "skipped batch": 6,
            "length": self.updates,
            "penalty": 2 if self.zero_start else 1,
            "start constant": 0,
            "start mean": 0,
            "start spread": 0,
            "shrink factor": ASSIGN_AFTER,
            "no roll back": ASSIGN_AFTER,
            "no final restore": self.updates,
            "test data": EVALUATE_EVERY,
        }.get(self.mistake, 1)

    @property
    def rate(self):
        if self.optimizer in ("adam", "adagrad", "rmsprop"):
            return 0.02 * (self.y_scale / self.x_scale if self.model == "linear" else 1)
        curvature = max(self.x_scale, 1) ** 2 * (
            1 if self.model == "linear" else max(self.y_scale, 1)
        )
        return (0.05 if self.optimizer == "sgd" else 0.01) / curvature

    def data(self):
        rng = np.random.RandomState(self.seed)
        x = rng.normal(size=(ROWS, 3))
        y = x @ rng.normal(size=(3, 1)) + rng.choice([0, 0.3]) * rng.normal(size=(ROWS, 1)) + 1
        if rng.rand() < 0.3:  # then the bias has no gradient but rounding noise
            x, y = x - x.mean(0), y - y.mean()
        y = y > 0.5 if self.loss == "logistic" else y * self.y_scale
        return (x * self.x_scale).astype(self.dtype), y.astype(self.dtype)

    def shapes(self):
        widths = [3, *[6] * (0 if self.model == "linear" else self.hidden_layers), 1]
        return [shape for pair in itertools.pairwise(widths) for shape in (pair, pair[1:])]

    def test_rows(self):
        rows = np.random.RandomState(self.seed + 1).normal(size=(20, 3))
        return (rows * self.x_scale).astype(self.dtype)


def draw(seed):
    rng = np.random.RandomState(seed)

    def pick(*options):
        return options[rng.randint(len(options))]

    # Networks and XLA take longest to build, so they come up less often.
    model = pick(*["linear"] * 4, "tanh", "relu")
    style = pick(*["eager"] * 4, *["function"] * 5, "xla")
    linear, loss = model == "linear", pick("mse", "mse", "mae", "logistic")
    shuffles = (pick("numpy", "dataset"), pick("numpy", "dataset"))
    return Case(
        seed,
        model,
        loss,
        optimizer=pick(*OPTIMIZERS),
        dtype=pick("float32", "float32", "float64"),
        x_scale=pick(0.01, 1.0, 1.0, 100.0) if linear else 1.0,
        y_scale=pick(0.001, 1.0, 1.0, 1000.0) if linear and loss != "logistic" else 1.0,
        zero_start=linear and pick(True, False),
        batch=pick(1, 8, 16, ROWS),
        updates=16 if style == "eager" else pick(16, 30, 30, 60, 200),  # eager code is slow
        style=style,
        swapped=pick(False, False, True),
        hidden_layers=pick(1, 1, 2),
        averages=pick(False, False, True),
        midway=pick(None, None, "shrink", "roll back"),
        restores=pick(False, False, False, True),
        checkpoints=pick(False, False, False, True),
        evaluates=pick(False, True),
        dropout=pick(False, False, False, True),
        shuffles=pick((None, None), (None, None), shuffles),
    )


def with_mistake(case):
    """Plants a mistake, in a program that has whatever the mistake needs."""
    mistake = list(MISTAKES)[case.seed % len(MISTAKES)]
    if mistake == "skipped batch" and case.batch == ROWS:
        mistake = "rate"
    # Adaptive optimizers are blind to a gradient's size, and one row's sum is its mean.
    adaptive = case.optimizer not in ("sgd", "momentum")
    if mistake == "sum" and (adaptive or case.batch == 1):
        mistake = "rate"
    if mistake == "penalty" and (adaptive or case.x_scale != 1 or case.y_scale != 1):
        mistake = "targets"
    # Adam's first step shows only the gradient's signs, which these two may leave as they were.
    if mistake in ("columns", "keep for rate") and case.optimizer == "adam":
        case = replace(case, optimizer="rmsprop")
    needs = {
        "start constant": {"zero_start": True, "model": "linear"},
        "start mean": {"zero_start": False},
        "start spread": {"zero_start": False},
        "average decay": {"averages": True},
        "shrink factor": {"midway": "shrink"},
        "no roll back": {"midway": "roll back"},
        "no final restore": {"restores": True},
        "test data": {"evaluates": True},
        "float32": {"dtype": "float64"},
        "columns": {"dropout": case.dropout and case.model != "linear"},  # a mask is by column
        "keep for rate": {"dropout": True},
    }
    return replace(case, mistake=mistake, **needs.get(mistake, {}))


def start(case, shape):
    spread = 0.4 * case.y_scale / (case.x_scale if len(shape) > 1 else 1)
    if case.zero_start:
        return tf.constant(spread * (case.mistake == "start constant"), case.dtype, shape)
    mean = spread * (case.mistake == "start mean")
    spread *= 3 if case.mistake == "start spread" else 1
    return tf.random.normal(shape, mean, spread, case.dtype)


def predict(case, x, weights, dense, drop_rate=0):
    for layer in range(0, len(weights), 2):
        x = getattr(tf.nn, case.model)(x) if layer else x
        if drop_rate and layer == len(weights) - 2:
            x = tf.nn.dropout(x, drop_rate)
        x = dense(x, weights[layer], weights[layer + 1])
    return x


def loss_terms(case, output, y):
    if case.loss == "logistic":
        return tf.nn.sigmoid_cross_entropy_with_logits(labels=y, logits=output)
    return tf.abs(output - y) if case.loss == "mae" else tf.square(output - y)


def numpy_batches(case, shuffle):
    while True:
        yield from (np.random.permutation(ROWS) if shuffle else np.arange(ROWS)).reshape(
            -1, case.batch
        )


def dataset_batches(case):
    return tf.data.Dataset.range(ROWS).shuffle(ROWS).repeat().batch(case.batch)


def legacy(case):
    def dense(x, kernel, bias):
        return tf.matmul(x, kernel) + bias

    def restore():
        if case.checkpoints:
            return saver.restore(sess, saved)
        for weight, value in zip(weights, saved):
            weight.load(value, sess)

    data_x, data_y = case.data()
    x, y = v1.placeholder(case.dtype, [None, 3]), v1.placeholder(case.dtype, [None, 1])
    weights = [v1.Variable(start(case, shape)) for shape in case.shapes()]
    output = predict(case, x, weights, dense, DROP_RATE * case.dropout)
    train = OPTIMIZERS[case.optimizer][0](case.rate).minimize(
        tf.reduce_mean(loss_terms(case, output, y))
    )
    evaluated = weights
    if case.averages:
        averages = v1.train.ExponentialMovingAverage(DECAY)
        with tf.control_dependencies([train]):
            train = averages.apply(weights)
        evaluated = [averages.average(weight) for weight in weights]
    answers = predict(case, x, evaluated, dense) if case.evaluates else None
    saver = v1.train.Saver(weights) if case.checkpoints else None
    sess = v1.Session()
    batches = numpy_batches(case, case.shuffles[0])
    if case.shuffles[0] == "dataset":
        next_rows = v1.data.make_one_shot_iterator(dataset_batches(case)).get_next()
        batches = (sess.run(next_rows) for _ in itertools.count())
    with sess:
        sess.run(v1.global_variables_initializer())
        for update in range(1, case.updates + 1):
            rows = next(batches)
            sess.run(train, {x: data_x[rows], y: data_y[rows]})
            if update == SAVE_AFTER and saver:
                saved = saver.save(sess, "./saved", write_meta_graph=False)
            elif update == SAVE_AFTER:
                saved = sess.run(weights)
            if update == ASSIGN_AFTER and case.midway == "shrink":
                sess.run([weight.assign(weight * 0.5) for weight in weights])
            if update == ASSIGN_AFTER and case.midway == "roll back":
                restore()
            if update % EVALUATE_EVERY == 0 and case.evaluates:
                sess.run(answers, {x: case.test_rows()})
        if case.restores:
            restore()


def rewrite(case):
    """The same model in other arithmetic, so that it rounds differently."""
    mistake = case.mistake

    def dense(x, kernel, bias):
        return bias + tf.reduce_sum(x[:, ::-1, None] * kernel[::-1], axis=1)

    def step(x, y):
        with tf.GradientTape() as tape:
            output = predict(case, x, weights, dense, drop_rate * case.dropout)
            loss = tf.reduce_sum(loss_terms(case, output, y)[::-1])
            loss /= 1 if mistake == "sum" else case.batch
            if mistake == "penalty":
                loss += 0.05 * tf.reduce_sum(weights[0] ** 2)
        optimizer.apply_gradients(zip(tape.gradient(loss, trained), trained))
        for average, weight in zip(averages, weights):
            average.assign(decay * average + (1 - decay) * weight)

    def restore():
        if case.checkpoints:
            return checkpoint.read(saved)
        for weight, value in zip(weights, saved):
            weight.assign(value)

    if mistake == "float32":
        case = replace(case, dtype="float32")
    (data_x, data_y), test_x = case.data(), case.test_rows()
    if mistake == "targets":
        data_y = 1 - data_y if case.loss == "logistic" else -data_y
    if mistake == "columns":
        data_x, test_x = data_x[:, [2, 0, 1]], test_x[:, [2, 0, 1]]
    if mistake == "test data":
        test_x = test_x / 2
    decay = 0.99 if mistake == "average decay" else DECAY
    drop_rate = 1 - DROP_RATE if mistake == "keep for rate" else DROP_RATE
    order = -1 if case.swapped else 1
    weights = [tf.Variable(start(case, shape)) for shape in case.shapes()[::order]][::order]
    averages = [tf.Variable(weight, trainable=False) for weight in weights if case.averages]
    trained = weights[1:] if mistake == "frozen" else weights
    optimizer = OPTIMIZERS[case.optimizer][1](case.rate * (1.01 if mistake == "rate" else 1))
    checkpoint = tf.train.Checkpoint(weights=weights)
    batches = numpy_batches(case, case.shuffles[1])
    if case.shuffles[1] == "dataset":
        batches = dataset_batches(case).as_numpy_iterator()
    if case.style != "eager":
        step = tf.function(step, jit_compile=case.style == "xla", autograph=False)
    for update in range(1, case.updates + (mistake != "length")):
        if mistake == "late rate" and update == case.when:
            optimizer.learning_rate = case.rate * 0.9
        if mistake == "skipped batch" and update == case.when:
            next(batches)
        rows = next(batches)
        step(tf.constant(data_x[rows]), tf.constant(data_y[rows]))
        if update == SAVE_AFTER:
            saved = (
                checkpoint.write("./saved") if case.checkpoints else [w.numpy() for w in weights]
            )
        if update == ASSIGN_AFTER and case.midway == "shrink":
            for weight in weights:
                weight.assign(weight.numpy() * (0.55 if mistake == "shrink factor" else 0.5))
        if update == ASSIGN_AFTER and case.midway == "roll back" and mistake != "no roll back":
            restore()
        if update % EVALUATE_EVERY == 0 and case.evaluates:
            predict(case, tf.constant(test_x), averages or weights, dense).numpy()
    if case.restores and mistake != "no final restore":
        restore()


def check(case):
    original = replace(case, mistake=None)
    return compare.check_programs(lambda: legacy(original), lambda: rewrite(case))


def fault(case, result):
    """What the result gets wrong, or None."""
    if result.verdict != ("different" if case.mistake else "equivalent"):
        return f"wrong verdict: {'mistaken' if case.mistake else 'correct'} called {result.verdict}"
    if case.mistake and result.first_difference != case.when:
        return "wrong first update"
    if case.mistake and result.causes[0].kind not in MISTAKES[case.mistake]:
        return "wrong first cause"
    return None


def main(first, last):
    counts, began = collections.Counter(), time.monotonic()
    for seed in range(first, last + 1):
        for case in (draw(seed), with_mistake(draw(seed))):
            result = check(case)
            found = fault(case, result)
            counts[found or "right"] += 1
            if found:
                print(found, case, result.summary, *result.causes[:1], sep="\n    ", flush=True)
    print(dict(counts), f"{(time.monotonic() - began) / counts.total():.2f} s a pair")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
