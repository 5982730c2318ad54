"""Random migrations, each with a correct rewrite and one with a planted mistake.

`python tests/generated.py FIRST LAST` counts the wrong verdicts over those seeds.
"""

import collections
import sys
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
MISTAKES = ["rate", "late rate", "sum", "frozen", "skipped batch", "length", "penalty", "targets"]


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
    mistake: str | None = None

    @property
    def when(self):
        """The first update that the mistake changes."""
        late = {"late rate": 8, "skipped batch": 6, "length": self.updates}
        return late.get(self.mistake, 2 if self.mistake == "penalty" and self.zero_start else 1)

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
        x = rng.normal(size=(48, 3))
        y = x @ rng.normal(size=(3, 1)) + rng.choice([0, 0.3]) * rng.normal(size=(48, 1)) + 1
        if rng.rand() < 0.3:  # then the bias has no gradient but rounding noise
            x, y = x - x.mean(0), y - y.mean()
        y = y > 0.5 if self.loss == "logistic" else y * self.y_scale
        return (x * self.x_scale).astype(self.dtype), y.astype(self.dtype)

    def shapes(self):
        return (
            [(3, 1), (1,)] if self.model == "linear" else [(3, 6), (6,), (6, 6), (6,), (6, 1), (1,)]
        )

    def rows(self, update):
        first = update * self.batch % 48
        return slice(first, first + self.batch)


def draw(seed):
    rng = np.random.RandomState(seed)

    def pick(*options):
        return options[rng.randint(len(options))]

    model, loss = pick("linear", "linear", "tanh", "relu"), pick("mse", "mse", "mae", "logistic")
    return Case(
        seed,
        model,
        loss,
        pick(*OPTIMIZERS),
        pick("float32", "float32", "float64"),
        pick(0.01, 1.0, 1.0, 100.0) if model == "linear" else 1.0,
        pick(0.001, 1.0, 1.0, 1000.0) if model == "linear" and loss != "logistic" else 1.0,
        model == "linear" and pick(True, False),
        pick(1, 8, 16, 48),
        pick(30, 100, 400),
        pick("eager", "function", "function", "xla"),
        pick(False, False, True),
    )


def with_mistake(case):
    mistake = MISTAKES[case.seed % len(MISTAKES)]
    if mistake == "skipped batch" and case.batch == 48:
        mistake = "rate"
    # Adaptive optimizers are blind to a gradient's size, and one row's sum is its mean.
    adaptive = case.optimizer not in ("sgd", "momentum")
    if mistake == "sum" and (adaptive or case.batch == 1):
        mistake = "rate"
    if mistake == "penalty" and (adaptive or case.x_scale != 1 or case.y_scale != 1):
        mistake = "targets"
    return replace(case, mistake=mistake)


def start(case, shape):
    scale = case.y_scale / (case.x_scale if len(shape) > 1 else 1)
    return tf.random.normal(shape, stddev=0 if case.zero_start else 0.4 * scale, dtype=case.dtype)


def loss_terms(case, output, y):
    if case.loss == "logistic":
        return tf.nn.sigmoid_cross_entropy_with_logits(labels=y, logits=output)
    return tf.abs(output - y) if case.loss == "mae" else tf.square(output - y)


def legacy(case):
    data_x, data_y = case.data()
    x, y = v1.placeholder(case.dtype, [None, 3]), v1.placeholder(case.dtype, [None, 1])
    weights = [v1.Variable(start(case, shape)) for shape in case.shapes()]
    output = x
    for layer in range(0, len(weights), 2):
        output = getattr(tf.nn, case.model)(output) if layer else output
        output = tf.matmul(output, weights[layer]) + weights[layer + 1]
    train = OPTIMIZERS[case.optimizer][0](case.rate).minimize(
        tf.reduce_mean(loss_terms(case, output, y))
    )
    with v1.Session() as sess:
        sess.run(v1.global_variables_initializer())
        for update in range(case.updates):
            sess.run(train, {x: data_x[case.rows(update)], y: data_y[case.rows(update)]})


def rewrite(case):
    """The same model in other arithmetic, so that it rounds differently."""
    data_x, data_y = case.data()
    if case.mistake == "targets":
        data_y = 1 - data_y if case.loss == "logistic" else -data_y
    order = -1 if case.swapped else 1
    weights = [tf.Variable(start(case, shape)) for shape in case.shapes()[::order]][::order]
    trained = weights[1:] if case.mistake == "frozen" else weights
    optimizer = OPTIMIZERS[case.optimizer][1](case.rate * (1.01 if case.mistake == "rate" else 1))

    def step(x, y):
        with tf.GradientTape() as tape:
            output = x
            for layer in range(0, len(weights), 2):
                output = getattr(tf.nn, case.model)(output) if layer else output
                products = output[:, ::-1, None] * weights[layer][::-1]
                output = weights[layer + 1] + tf.reduce_sum(products, axis=1)
            loss = tf.reduce_sum(loss_terms(case, output, y)[::-1])
            loss /= 1 if case.mistake == "sum" else case.batch
            if case.mistake == "penalty":
                loss += 0.05 * tf.reduce_sum(weights[0] ** 2)
        optimizer.apply_gradients(zip(tape.gradient(loss, trained), trained))

    if case.style != "eager":
        step = tf.function(step, jit_compile=case.style == "xla", autograph=False)
    for update in range(case.updates - (case.mistake == "length")):
        late = update + 1 >= case.when
        if case.mistake == "late rate" and late:
            optimizer.learning_rate = case.rate * 0.9
        rows = case.rows(update + (case.mistake == "skipped batch" and late))
        step(tf.constant(data_x[rows]), tf.constant(data_y[rows]))


def check(case):
    return compare.check_programs(lambda: legacy(case), lambda: rewrite(case))


if __name__ == "__main__":
    counts = collections.Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        for case in (draw(seed), with_mistake(draw(seed))):
            result = check(case)
            outcome = f"{'mistaken' if case.mistake else 'correct'} called {result.verdict}"
            if (
                case.mistake
                and result.verdict == "different"
                and result.first_difference != case.when
            ):
                outcome += " at another update"
            counts[outcome] += 1
            if outcome not in ("correct called equivalent", "mistaken called different"):
                print(outcome, case, result.summary, result.difference, flush=True)
    print(dict(counts))
