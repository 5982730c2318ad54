"""The ports against their tf.compat.v1 originals, and in every place a Keras optimizer goes."""

import inspect
from typing import NamedTuple

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from eager import optimizers

PORTS = [name for name in optimizers.__all__ if name.endswith("Optimizer")]  # of tf.train
v1 = tf.compat.v1
UPDATES = 200
TOLERANCE = 1e-5
# On graphs this small, optimising them and passing work between threads cost more than they save.
QUICK = v1.ConfigProto(inter_op_parallelism_threads=-1)
QUICK.graph_options.rewrite_options.disable_meta_optimizer = True

# Every kernel, with no setting left at its default.
VARIANTS = {
    "descent": ("GradientDescentOptimizer", {}),
    "momentum": ("MomentumOptimizer", {"momentum": 0.8}),
    "nesterov": ("MomentumOptimizer", {"momentum": 0.8, "use_nesterov": True}),
    "adam": ("AdamOptimizer", {"beta1": 0.8, "beta2": 0.99, "epsilon": 1e-3}),
    "adagrad": ("AdagradOptimizer", {"initial_accumulator_value": 0.3}),
    "adadelta": ("AdadeltaOptimizer", {"rho": 0.8, "epsilon": 1e-2}),
    "rmsprop": ("RMSPropOptimizer", {"decay": 0.8, "momentum": 0.5, "epsilon": 1e-3}),
    "centered": ("RMSPropOptimizer", {"decay": 0.8, "momentum": 0.5, "centered": True}),
    "ftrl": (
        "FtrlOptimizer",
        {
            "learning_rate_power": -0.6,
            "initial_accumulator_value": 0.3,
            "l1_regularization_strength": 0.02,
            "l2_regularization_strength": 0.3,
            "l2_shrinkage_regularization_strength": 0.04,
            "beta": 0.5,
        },
    ),
}
every_variant = pytest.mark.parametrize(("name", "arguments"), VARIANTS.values(), ids=VARIANTS)


def between(low, high):
    return st.integers(0, 1000).map(lambda n: low + (high - low) * n / 1000)


def some_of(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


EPSILONS = st.sampled_from([1e-10, 1e-6, 1e-2])
ARGUMENTS = {
    "GradientDescentOptimizer": some_of(use_locking=st.booleans()),
    "MomentumOptimizer": some_of({"momentum": between(0, 0.95)}, use_nesterov=st.booleans()),
    "AdamOptimizer": some_of(beta1=between(0, 0.95), beta2=between(0.9, 0.9999), epsilon=EPSILONS),
    "AdagradOptimizer": some_of(initial_accumulator_value=between(1e-8, 1)),
    "AdadeltaOptimizer": some_of(rho=between(0.5, 0.99), epsilon=EPSILONS),
    "RMSPropOptimizer": some_of(
        decay=between(0.7, 0.99), momentum=between(0, 0.9), epsilon=EPSILONS, centered=st.booleans()
    ),
    "FtrlOptimizer": some_of(
        learning_rate_power=between(-1, 0),
        initial_accumulator_value=between(0.01, 1),
        l1_regularization_strength=between(0, 0.5),
        l2_regularization_strength=between(0, 0.5),
        l2_shrinkage_regularization_strength=between(0, 0.5),
        beta=between(0, 1),
    ),
}


class Problem(NamedTuple):
    """Noisy regression on looked-up rows. Batches repeat some rows and miss others."""

    seed: int = 0
    dtype: str = "float32"
    sparse: bool = False

    def start(self):
        rng = np.random.default_rng(self.seed)
        return [rng.normal(size=shape).astype(self.dtype) for shape in [(6, 3), (6,), ()]]

    def loss(self, variables, step):
        rng = np.random.default_rng(self.seed + 1)
        rows = tf.gather(rng.integers(6, size=(UPDATES, 4)), step)
        targets = tf.gather(rng.normal(size=(UPDATES, 4, 3)).astype(self.dtype), step)
        table, offsets, bias = variables
        if not self.sparse:
            table, offsets = table * 1, offsets * 1  # Gathering from a product densifies.
        predictions = tf.gather(table, rows) + tf.gather(offsets, rows)[:, None] + bias
        return tf.reduce_mean(tf.square(predictions - targets))


def flatten(values):
    return np.concatenate([np.ravel(value) for value in values])


def run_original(make_optimizer, problem, updates=UPDATES):
    """The coefficients after each update. `make_optimizer` gets the step, counted from 0."""
    with tf.Graph().as_default(), v1.Session(config=QUICK) as session:
        step = v1.placeholder(tf.int32, ())
        variables = [tf.Variable(value) for value in problem.start()]
        train = make_optimizer(step).minimize(problem.loss(variables, step), var_list=variables)
        session.run(v1.global_variables_initializer())
        read, history = session.make_callable([v.value() for v in variables]), []
        for index in range(updates):
            session.run(train, {step: index})
            history.append(flatten(read()))
    return np.array(history)


def make_update(optimizer, problem, variables):
    def update(step):
        with tf.GradientTape() as tape:
            loss = problem.loss(variables, step)
        gradients = tape.gradient(loss, variables)
        optimizer.apply_gradients(zip(gradients, variables))
        return [tf.convert_to_tensor(variable) for variable in variables]

    return update


def run_port(optimizer, problem, updates=UPDATES, mode="function", kind=tf.Variable, before=None):
    update = make_update(optimizer, problem, [kind(value) for value in problem.start()])
    if mode != "eager":
        update = tf.function(update, jit_compile=mode == "xla", autograph=False)
    history = []
    for index in range(updates):
        if before:
            before(index)
        history.append(flatten(update(tf.constant(index))))
    return np.array(history)


def original(name, *args, **kwargs):
    return lambda step: getattr(v1.train, name)(*args, **kwargs)


def port(name, *args, **kwargs):
    return getattr(optimizers, name)(*args, **kwargs)


def assert_same_training(actual, expected):
    scale = np.abs(expected).max()
    assert np.abs(expected[-1] - expected[0]).max() > 10 * TOLERANCE * scale, "nothing trained"
    assert np.abs(actual - expected).max() <= TOLERANCE * scale


@pytest.mark.parametrize("name", PORTS)
@settings(
    max_examples=10,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.too_slow],
)
@given(
    data=st.data(),
    problem=st.builds(
        Problem, st.integers(0, 999), st.sampled_from(["float32", "float64"]), st.booleans()
    ),
    rate=between(0.01, 0.05),
    decays=st.booleans(),
    kind=st.sampled_from([tf.Variable, lambda value: keras.Variable(value, dtype=value.dtype)]),
)
def test_any_settings_follow_the_original(name, data, problem, rate, decays, kind):
    arguments = data.draw(ARGUMENTS[name])
    if name == "AdadeltaOptimizer":
        rate *= 20  # Its natural rate is 1.

    def make_original(step):
        old_rate = v1.train.exponential_decay(rate, step, 50, 0.7) if decays else rate
        return getattr(v1.train, name)(old_rate, **arguments)

    new_rate = keras.optimizers.schedules.ExponentialDecay(rate, 50, 0.7) if decays else rate
    assert_same_training(
        run_port(port(name, new_rate, **arguments), problem, kind=kind),
        run_original(make_original, problem),
    )


@every_variant
@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
def test_every_kernel_follows_the_original_in_every_mode(name, arguments, sparse):
    problem = Problem(sparse=sparse)
    expected = run_original(original(name, 0.02, **arguments), problem)
    for mode, updates in [("function", UPDATES), ("xla", UPDATES), ("eager", 5)]:
        actual = run_port(port(name, 0.02, **arguments), problem, updates, mode)
        assert_same_training(actual, expected[:updates])


@pytest.mark.parametrize("sparse", [False, True])
def test_the_problem_gives_the_kind_of_gradient_it_says(sparse):
    problem = Problem(sparse=sparse)
    variables = [tf.Variable(value) for value in problem.start()]
    with tf.GradientTape() as tape:
        loss = problem.loss(variables, 1)
    gradient = tape.gradient(loss, variables[0])
    assert isinstance(gradient, tf.IndexedSlices) == sparse
    if sparse:
        assert len(set(gradient.indices.numpy())) < len(gradient.indices)


@every_variant
def test_float64_rounds_the_same_settings_to_float32_as_the_original(name, arguments):
    problem = Problem(dtype="float64")
    expected = run_original(original(name, 0.02, **arguments), problem, 3)
    actual = run_port(port(name, 0.02, **arguments), problem, 3, "eager")
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-13)


def test_a_sparse_loop_compiles_whole_with_xla():
    problem = Problem(sparse=True)
    variables = [tf.Variable(value) for value in problem.start()]
    optimizer = optimizers.RMSPropOptimizer(0.02)
    optimizer.build(variables)
    update = tf.function(make_update(optimizer, problem, variables))

    @tf.function(jit_compile=True)
    def train():
        for step in tf.range(UPDATES):
            update(step)

    train()
    expected = run_original(original("RMSPropOptimizer", 0.02), problem)[-1]
    np.testing.assert_allclose(flatten(variables), expected, rtol=0, atol=TOLERANCE)


@pytest.mark.parametrize("name", PORTS)
def test_arguments_have_the_original_order_and_defaults(name):
    def arguments_of(cls):
        # compat.v1 added the last of these long after TF1.
        left_out = {"kwargs", "use_own_namescope_for_non_slot_vars"}
        parameters = inspect.signature(cls.__init__).parameters.values()
        return [(p.name, p.default) for p in parameters if p.name not in left_out]

    assert arguments_of(getattr(optimizers, name)) == arguments_of(getattr(v1.train, name))


@pytest.mark.parametrize("way", ["assignment", "callable", "tf.Variable", "keras.Variable"])
def test_the_rate_can_change_under_a_traced_function(way):
    variable = keras.Variable(0.05) if way == "keras.Variable" else tf.Variable(0.05)
    rate = {"assignment": 0.05, "callable": lambda: variable * 1}.get(way, variable)
    optimizer = optimizers.MomentumOptimizer(rate, 0.9)

    def cut_rate(step):
        if step == 10 and way == "assignment":
            optimizer.learning_rate = 0.005
        elif step == 10:
            variable.assign(0.005)

    def make_original(step):
        return v1.train.MomentumOptimizer(tf.where(step < 10, 0.05, 0.005), 0.9)

    assert_same_training(
        run_port(optimizer, Problem(), 20, before=cut_rate),
        run_original(make_original, Problem(), 20),
    )


@pytest.mark.parametrize("way", ["callable", "variable"])
def test_other_settings_can_change_too(way):
    momentum = keras.Variable(0.5)
    optimizer = optimizers.MomentumOptimizer(
        0.05, momentum if way == "variable" else momentum.numpy
    )

    def make_original(step):
        return v1.train.MomentumOptimizer(0.05, tf.where(step < 5, 0.5, 0.9))

    def raise_momentum(step):
        momentum.assign(0.5 if step < 5 else 0.9)

    assert_same_training(
        run_port(optimizer, Problem(), 10, "eager", before=raise_momentum),
        run_original(make_original, Problem(), 10),
    )


@pytest.mark.parametrize("rate", [1, np.int64(1), np.float32(1), tf.constant(1.0)], ids=repr)
def test_any_number_is_a_rate(rate):
    weight = tf.Variable(5.0)
    optimizers.GradientDescentOptimizer(rate, True, "train/step").apply([2.0], [weight])
    assert weight.numpy() == 3


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("AdagradOptimizer", "initial_accumulator_value", 0.0),
        ("FtrlOptimizer", "initial_accumulator_value", -1.0),
        ("FtrlOptimizer", "learning_rate_power", 0.5),
        ("FtrlOptimizer", "l1_regularization_strength", -1.0),
        ("FtrlOptimizer", "l2_regularization_strength", -1.0),
        ("FtrlOptimizer", "l2_shrinkage_regularization_strength", -1.0),
    ],
)
def test_what_the_original_rejects_is_rejected(name, setting, value):
    for module in (v1.train, optimizers):
        with pytest.raises(ValueError, match=f"{setting}.*{value}"):
            getattr(module, name)(0.1, **{setting: value})


@every_variant
def test_the_config_shows_settings_under_their_tf1_names(name, arguments):
    config = port(name, 0.5, **arguments).get_config()
    assert config.items() >= {"learning_rate": 0.5, **arguments}.items()
    assert getattr(optimizers, name).from_config(config).get_config() == config


def test_keras_keywords_apply():
    weights = [tf.Variable(0.0), tf.Variable(0.0)]
    optimizer = optimizers.MomentumOptimizer(1, 0.9, global_clipnorm=1.0)
    optimizer.apply([tf.constant(3.0), tf.constant(4.0)], weights)
    np.testing.assert_allclose(flatten(weights), [-0.6, -0.8], rtol=1e-6)


def test_adam_counts_updates_not_accumulated_gradients():
    plain, accumulated = tf.Variable(0.0), tf.Variable(0.0)
    once = optimizers.AdamOptimizer(0.1)
    twice = optimizers.AdamOptimizer(0.1, gradient_accumulation_steps=2)
    for gradient in tf.constant([1.0, -3.0, 2.0]):
        once.apply([gradient], [plain])
        twice.apply([gradient], [accumulated])
        twice.apply([gradient], [accumulated])
    assert accumulated.numpy() == plain.numpy() != 0


ROWS = np.array([[0], [2], [2], [4]])
TARGETS = np.array([[1.0], [2.0], [3.0], [-1.0]], "float32")


def compiled_model(optimizer, **options):
    """An embedding and a dense layer, so that both kinds of gradient occur."""
    layers = [keras.layers.Embedding(5, 2), keras.layers.Flatten(), keras.layers.Dense(1)]
    model = keras.Sequential([keras.Input((1,), dtype="int32"), *layers])
    model.set_weights([np.linspace(-1, 1, w.size).reshape(w.shape) for w in model.get_weights()])
    model.compile(optimizer, "mse", **options)
    return model


def train_further(model):
    for batch in (slice(0, 3), slice(1, 4)):
        model.train_on_batch(ROWS[batch], TARGETS[batch])
    return flatten(model.get_weights())


@pytest.mark.parametrize("jit_compile", [False, True])
def test_fit_follows_the_original(jit_compile):
    model = compiled_model(optimizers.RMSPropOptimizer(0.02, momentum=0.5), jit_compile=jit_compile)
    with tf.Graph().as_default(), v1.Session() as session:
        rows, targets = v1.placeholder(tf.int32, [2]), v1.placeholder(tf.float32, [2, 1])
        start = [np.linspace(-1, 1, np.prod(w.shape)).reshape(w.shape) for w in model.weights]
        table, kernel, bias = variables = [tf.Variable(w, dtype=tf.float32) for w in start]
        loss = tf.reduce_mean(tf.square(tf.gather(table, rows) @ kernel + bias - targets))
        train = v1.train.RMSPropOptimizer(0.02, momentum=0.5).minimize(loss, var_list=variables)
        session.run(v1.global_variables_initializer())
        for batch in [slice(0, 2), slice(2, 4)] * 3:
            session.run(train, {rows: ROWS[batch, 0], targets: TARGETS[batch]})
        expected = flatten(session.run(variables))
    model.fit(ROWS, TARGETS, batch_size=2, epochs=3, shuffle=False, verbose=0)
    np.testing.assert_allclose(flatten(model.get_weights()), expected, rtol=0, atol=TOLERANCE)


def assert_survives_saving(optimizer, path):
    model = compiled_model(optimizer, run_eagerly=True)
    at_saving = train_further(model)
    model.save(path / "model.keras")
    loaded = keras.saving.load_model(path / "model.keras")
    assert type(loaded.optimizer) is type(optimizer)
    continued = train_further(model)
    assert not np.array_equal(continued, at_saving)
    np.testing.assert_array_equal(train_further(loaded), continued)


@every_variant
def test_a_saved_model_trains_on_identically(name, arguments, tmp_path):
    assert_survives_saving(port(name, 0.02, **arguments), tmp_path)


@keras.saving.register_keras_serializable("tests")
def one_half():
    return 0.5


@pytest.mark.parametrize(
    "make_optimizer",
    [
        lambda: optimizers.AdamOptimizer(keras.optimizers.schedules.CosineDecay(0.1, 10)),
        lambda: optimizers.AdamOptimizer(tf.Variable(0.1), beta1=keras.Variable(0.5)),
        lambda: optimizers.AdamOptimizer(one_half, beta1=one_half),
    ],
    ids=["schedule", "variables", "callables"],
)
def test_changing_settings_survive_saving(make_optimizer, tmp_path):
    assert_survives_saving(make_optimizer(), tmp_path)


def test_a_checkpoint_restores_the_slots(tmp_path):
    def fresh():
        weight, optimizer = tf.Variable(1.0), optimizers.AdamOptimizer(0.1)
        optimizer.build([weight])
        return tf.train.Checkpoint(weight=weight, optimizer=optimizer)

    saved, restored = fresh(), fresh()
    saved.optimizer.apply([tf.constant(3.0)])
    restored.restore(saved.save(tmp_path / "checkpoint")).assert_consumed()
    for state in (saved, restored):
        state.optimizer.apply([tf.constant(-1.0)])
    assert restored.weight.numpy() == saved.weight.numpy()
