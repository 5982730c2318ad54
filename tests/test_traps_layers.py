"""Measures the rows of docs/traps.md on layers, against TensorFlow 1.15. See on_tf1.py."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import initializers, layers
from on_tf1 import (
    CHOSEN,
    EPOCHS,
    GRID,
    IMAGES,
    KERNEL,
    LENGTHS,
    PICTURE,
    ROWS,
    SAFE_ACTIVATIONS,
    SEQUENCES,
    SQUARE,
    UNITS,
    measured,
    orders_of_fit,
)
from traps_page import assert_agrees, gap, percent_gap, read_figures

from eager.layers import FusedBatchNormalization, hard_sigmoid

BATCHES_OF_ROWS = IMAGES.reshape(10, 8, 3)

# Keras says this of its recurrent layers when they are passed a mask, and then uses the mask.
pytestmark = pytest.mark.filterwarnings("ignore:.*does not support masking")


@pytest.fixture
def figure(request):
    return read_figures()[request.node.name]


def apply(layer, weights, x, **options):
    layer.build(x.shape)
    layer.set_weights(weights)
    return np.array(layer(tf.constant(x), **options))


def assert_safe(figure, pairs):
    assert max(gap(new, old) for new, old in pairs) < float(figure.removeprefix("gap under "))


# Batch and layer norm


def statistics(layer, batches):
    """The moving mean and variance after training calls on these batches."""
    for batch in batches:
        layer(batch, training=True)
    return np.array(layer.get_weights()[-2:])


def test_fused_variance(figure):
    old = measured("batch_norm")["settings"].weights[-2:]
    assert_agrees(statistics(FusedBatchNormalization(momentum=0.5), IMAGES), old)
    new = statistics(layers.BatchNormalization(momentum=0.5), IMAGES)
    lower = 1 - np.mean(new[1] / old[1])
    assert f"moving variance {lower:.0%} lower, with 8 values a channel in a batch" == figure


def test_slim_batch_norm(figure):
    old = measured("batch_norm")["contrib rows"].weights
    right, tempting = (
        FusedBatchNormalization(momentum=0.999, scale=False),
        layers.BatchNormalization(),
    )
    assert_agrees(statistics(right, BATCHES_OF_ROWS), old[-2:])
    assert len(right.weights) == len(old)
    faster = np.mean(statistics(tempting, BATCHES_OF_ROWS)[0] / old[-2])
    shown = f"{len(tempting.weights)} weights, not {len(old)}; the mean moves {faster:.0f} times"
    assert f"{shown} as fast" == figure


def test_update_ops_never_run(figure):
    old = measured("batch_norm_without_update_ops")
    assert_agrees(statistics(layers.BatchNormalization(momentum=1.0), [ROWS] * 100), old)
    new = statistics(layers.BatchNormalization(), [ROWS] * 100)
    assert f"moving mean {new[0, 0]:.1f}, not {old[0][0]:g}, after 100 updates" == figure


def test_batch_norm_mode(figure):
    old, x = measured("batch_norm")["frozen"].outputs, BATCHES_OF_ROWS[-1]
    assert_agrees(layers.BatchNormalization()(x, training=True), old)
    assert percent_gap(layers.BatchNormalization()(x), old) == figure


def test_frozen_batch_norm(figure):
    old, x = measured("batch_norm")["frozen"], BATCHES_OF_ROWS[-1]
    right = layers.BatchNormalization(momentum=1.0)
    assert_agrees(right(x, training=True), old.outputs)
    assert_agrees(right.get_weights(), old.weights)
    new = layers.BatchNormalization(trainable=False)(x, training=True)
    assert percent_gap(new, old.outputs) == figure


def test_layer_norm_axes(figure):
    old = measured("layer_norm")["sequences"]
    right = layers.LayerNormalization([1, 2], epsilon=1e-12, center=False, scale=False)
    assert_agrees(right(SEQUENCES), old)
    assert percent_gap(layers.LayerNormalization(epsilon=1e-12)(SEQUENCES), old) == figure


def test_layer_norm_epsilon(figure):
    old, x = measured("layer_norm")["small"], ROWS / 100
    assert_agrees(layers.LayerNormalization(epsilon=1e-12)(x), old)
    new = percent_gap(layers.LayerNormalization()(x), old)
    assert f"{new} on inputs with a spread of {x.std():.1g}" == figure


def test_safe_batch_norm(figure):
    old, layer = measured("batch_norm")["rows"], layers.BatchNormalization()
    moved = statistics(layer, BATCHES_OF_ROWS)
    inferred = apply(layers.BatchNormalization(), old.weights, BATCHES_OF_ROWS[0])
    assert_safe(figure, [(moved, old.weights[-2:]), (inferred, old.inference)])


# Recurrent cells and masks


def keras_weights(kernel, bias, order=(0,)):
    """A TF1 cell's kernel and bias as Keras's three weights, with the gates in this order."""
    columns = np.arange(len(bias)).reshape(len(order), -1)[list(order)].ravel()
    return [*np.split(kernel[:, columns], [SEQUENCES.shape[2]]), bias[columns]]


def lstm(old, order=(0, 2, 1, 3), forget_bias=1):
    kernel, bias = old.weights
    weights = keras_weights(kernel, bias + np.repeat([0, 0, forget_bias, 0], UNITS), order)
    return apply(layers.LSTM(UNITS, return_sequences=True), weights, SEQUENCES)


def gru(old, order=(1, 0, 2), reset_after=False):
    weights = keras_weights(np.hstack(old.weights[::2]), np.hstack(old.weights[1::2]), order)
    if reset_after:
        weights[2] = np.array([weights[2], 0 * weights[2]])
    layer = layers.GRU(UNITS, return_sequences=True, reset_after=reset_after)
    return apply(layer, weights, SEQUENCES)


def plain(weights, mask=None, **options):
    layer = layers.SimpleRNN(UNITS, **{"return_sequences": True, **options})
    return apply(layer, keras_weights(*weights), SEQUENCES, mask=mask)


def test_lstm_gate_order(figure):
    for old in measured("recurrent")["basic lstm"], measured("recurrent")["lstm"]:
        assert_agrees(lstm(old), old.outputs[0])
    assert percent_gap(lstm(old, order=(0, 1, 2, 3)), old.outputs[0]) == figure


def test_forget_bias(figure):
    old = measured("recurrent")["lstm"]
    assert_agrees(lstm(old), old.outputs[0])
    assert percent_gap(lstm(old, forget_bias=0), old.outputs[0]) == figure


def test_gru_gate_order(figure):
    old = measured("recurrent")["gru"]
    assert_agrees(gru(old), old.outputs[0])
    assert percent_gap(gru(old, order=(0, 1, 2)), old.outputs[0]) == figure


def test_gru_reset(figure):
    old = measured("recurrent")["gru"]
    assert_agrees(gru(old), old.outputs[0])
    assert (
        percent_gap(gru(old, reset_after=layers.GRU(UNITS).reset_after), old.outputs[0]) == figure
    )


def test_gru_gate_bias(figure):
    def start(**options):
        layer = layers.GRU(UNITS, reset_after=False, **options)
        layer.build(SEQUENCES.shape)
        return layer.get_weights()[2]

    def open_gates(shape, dtype):
        return np.repeat([1.0, 1.0, 0.0], UNITS).astype(dtype)

    old = np.hstack(measured("recurrent")["gru"].starts[1::2])
    assert_agrees(start(bias_initializer=open_gates), old)
    assert f"gate biases start at {start().max():g}, not {old.max():g}" == figure


def test_keras_gates(figure):
    def outputs(name, **options):
        layer = getattr(layers, name)(UNITS, return_sequences=True, **options)
        return apply(layer, old[name].weights, SEQUENCES)

    old = measured("keras_recurrent")
    right = {"recurrent_activation": hard_sigmoid}
    assert_agrees(outputs("LSTM", **right), old["LSTM"].outputs)
    assert_agrees(outputs("GRU", **right, reset_after=False), old["GRU"].outputs)
    assert percent_gap(outputs("LSTM"), old["LSTM"].outputs) == figure


def test_sequence_length(figure):
    old = measured("recurrent")["padded"]
    state = old.outputs[1]
    assert_agrees(plain(old.weights, tf.sequence_mask(LENGTHS, 6), return_sequences=False), state)
    new = plain(old.weights, return_sequences=False)
    assert f"{percent_gap(new, state)} in the last state" == figure


def test_outputs_past_the_end(figure):
    old, mask = measured("recurrent")["padded"], tf.sequence_mask(LENGTHS, 6)
    assert_agrees(plain(old.weights, mask, zero_output_for_mask=True), old.outputs[0])
    new, zeros = (np.sum(~x.any(axis=2)) for x in (plain(old.weights, mask), old.outputs[0]))
    assert f"{new} of 18 outputs are zero, not {zeros}" == figure


def test_backward_outputs(figure):
    old = measured("recurrent")["both ways"]
    forward, backward = old.weights[:2], old.weights[2:]
    right = layers.Bidirectional(layers.SimpleRNN(UNITS, return_sequences=True))
    weights = keras_weights(*forward) + keras_weights(*backward)
    assert_agrees(apply(right, weights, SEQUENCES), np.concatenate(old.outputs[0], axis=2))
    assert percent_gap(plain(backward, go_backwards=True), old.outputs[0][1]) == figure


def test_safe_cells(figure):
    old = measured("recurrent")["plain"]
    assert_safe(figure, [(plain(old.weights), old.outputs[0])])


# Activations


def test_leaky_slope(figure):
    old = measured("activations")["leaky_relu"]
    assert_agrees(layers.LeakyReLU(0.2)(GRID), old)
    assert (
        f"slope {layers.LeakyReLU()(GRID)[0] / GRID[0]:.2g}, not {old[0] / GRID[0]:.2g}" == figure
    )


def test_hard_sigmoid(figure):
    old, _ = measured("activations")["hard_sigmoid"]
    assert_agrees(hard_sigmoid(GRID), old)
    slopes = [np.gradient(y, GRID).max() for y in (layers.Activation("hard_sigmoid")(GRID), old)]
    assert "slope {:.3g}, not {:.3g}".format(*slopes) == figure


def on_picture(layer, name):
    """What a Keras layer, and the TF1 layer of this name, make of PICTURE with the same weights."""
    old = measured("image_layers")[name]
    return apply(layer, old.weights, PICTURE), old.outputs


def test_slim_activation(figure):
    assert_agrees(*on_picture(layers.Dense(4, activation="relu"), "slim dense"))
    new, old = on_picture(layers.Dense(4), "slim dense")
    assert (
        f"{np.mean(new < 0):.0%} of the outputs are negative, not {np.mean(old < 0):.0%}" == figure
    )


def test_safe_activations(figure):
    old = measured("activations")
    assert_safe(figure, [(layers.Activation(name)(GRID), old[name]) for name in SAFE_ACTIVATIONS])


# Padding and resizing


def test_slim_padding(figure):
    assert_agrees(*on_picture(layers.Conv2D(4, 3, padding="same"), "slim convolution"))
    new, old = on_picture(layers.Conv2D(4, 3), "slim convolution")
    assert f"{new.shape[1]} pixels a side, not {old.shape[1]}" == figure


def test_slim_pooling(figure):
    assert_agrees(*on_picture(layers.MaxPooling2D(3, strides=2), "slim pooling"))
    assert (
        f"the same shape, {percent_gap(*on_picture(layers.MaxPooling2D(3), 'slim pooling'))}"
        == figure
    )


def test_padding_by_hand(figure):
    assert_agrees(*on_picture(layers.Conv2D(4, 3, 2, "same"), "convolution"))
    by_hand = keras.Sequential([layers.ZeroPadding2D(1), layers.Conv2D(4, 3, 2)])
    assert f"the same shape, {percent_gap(*on_picture(by_hand, 'convolution'))}" == figure


def test_bilinear_resize(figure):
    old = measured("image_layers")["bilinear"].outputs
    assert_agrees(tf.raw_ops.ResizeBilinear(images=PICTURE, size=(9, 9)), old)
    assert f"{percent_gap(tf.image.resize(PICTURE, (9, 9)), old)} at 9 × 9" == figure


def test_nearest_resize(figure):
    old = measured("image_layers")["nearest"].outputs
    assert_agrees(tf.raw_ops.ResizeNearestNeighbor(images=PICTURE, size=(9, 9)), old)
    moved = np.any(tf.image.resize(PICTURE, (9, 9), "nearest") != old, axis=3)
    assert f"{moved.sum()} of {moved.size} pixels differ at 9 × 9" == figure


def test_safe_padding(figure):
    rewrites = {
        "convolution": layers.Conv2D(4, 3, 2, "same"),
        "transposed": layers.Conv2DTranspose(4, 3, 2, "same"),
        "upsampling": layers.UpSampling2D(interpolation="bilinear"),
        "max pooling": layers.MaxPooling2D(3, 2, "same"),
        "average pooling": layers.AveragePooling2D(3, 2, "same"),
    }
    assert_safe(figure, [on_picture(layer, name) for name, layer in rewrites.items()])


# Initializers


def draw(initializer):
    return initializers.get(initializer)(KERNEL).numpy()


def assert_drawn_alike(new, old):
    """Means and spreads agree to 3% of the spread: over 4 standard errors for 40,000 draws."""
    np.testing.assert_allclose(
        [new.mean(), new.std()], [old.mean(), old.std()], 0, 0.03 * old.std()
    )


def spreads(new, old):
    return f"{new.std() / old.std():.1g} times the spread"


def test_normal_spread(figure):
    old = measured("initializers")
    for name, kind in (
        ("normal", initializers.RandomNormal),
        ("truncated", initializers.TruncatedNormal),
    ):
        assert_drawn_alike(draw(kind(stddev=1.0)), old[name])
        assert spreads(draw(kind()), old[name]) == figure


def test_uniform_range(figure):
    old, new = measured("initializers")["uniform"], draw(initializers.RandomUniform())
    assert_drawn_alike(draw(initializers.RandomUniform(0, 1)), old)
    assert f"{new.min():.2f} to {new.max():.2f}, not {old.min():.0f} to {old.max():.0f}" == figure


def test_variance_scaling(figure):
    old = measured("initializers")["scaling"]
    assert_drawn_alike(draw("he_normal"), old)
    assert spreads(draw(initializers.VarianceScaling()), old) == figure


def test_embedding_start(figure):
    def table(**options):
        layer = layers.Embedding(*KERNEL, **options)
        layer.build()
        return layer.get_weights()[0]

    old = measured("initializers")["default"]
    assert_drawn_alike(table(embeddings_initializer="glorot_uniform"), old)
    assert spreads(table(), old) == figure


def test_recurrent_start(figure):
    def kernels(**options):
        layer = layers.LSTM(200, **options)
        layer.build((None, None, 10))
        return layer.get_weights()[:2]

    old, limit = measured("initializers")["lstm"], np.sqrt(6 / (10 + 5 * 200))
    right = kernels(
        kernel_initializer=initializers.RandomUniform(-limit, limit),
        recurrent_initializer=initializers.RandomUniform(-limit, limit),
    )
    assert_drawn_alike(np.vstack(right), old)
    assert f"{spreads(kernels()[1], old[10:])} in the recurrent kernel" == figure


def test_one_initializer_for_two_layers(figure):
    def distinct(kernels):
        return len({kernel.tobytes() for kernel in kernels})

    def kernel(initializer):
        layer = layers.Dense(3, kernel_initializer=initializer)
        layer.build((None, 3))
        return layer.get_weights()[0]

    old = distinct(measured("initializers")["one for two"])
    assert distinct(map(kernel, ["glorot_uniform"] * 2)) == old
    assert distinct(kernel(initializers.GlorotUniform()) for _ in range(2)) == old
    new = distinct(map(kernel, [initializers.GlorotUniform()] * 2))
    assert f"{new} distinct kernel, not {old}" == figure


def test_safe_initializers(figure):
    for name, keras_name in ("xavier", "glorot_uniform"), ("he", "he_normal"):
        old = measured("initializers")[name]
        assert_drawn_alike(draw(keras_name), old)
        assert f"{draw(keras_name).std() / old.std():.1f} times the spread" == figure


# Selecting, shuffling and reuse


def test_rows_by_condition(figure):
    old, chosen = measured("where"), np.array(CHOSEN)
    assert_agrees(tf.where(chosen[:, None], SQUARE, 0), old)
    assert f"{np.sum(tf.where(chosen, SQUARE, 0) != old)} of {old.size} entries differ" == figure


def count_orders(epochs):
    assert [sorted(epoch) for epoch in epochs] == [list(range(20))] * EPOCHS
    return len(set(map(tuple, epochs)))


def passes(dataset):
    return [next(iter(dataset.batch(20))).numpy() for _ in range(EPOCHS)]


@pytest.mark.skipif(not keras.__version__.startswith("3.16."), reason="the row is about Keras 3.16")
def test_order_in_fit(figure):
    old = count_orders(measured("orders")["fit"])
    assert (
        count_orders(orders_of_fit(keras, False, EPOCHS, lambda: np.random.permutation(20))) == old
    )
    assert f"{count_orders(orders_of_fit(keras))} order in {EPOCHS} epochs, not {old}" == figure


def test_seeded_shuffle(figure):
    old, rows = count_orders(measured("orders")["restarted"]), tf.data.Dataset.range(20)
    assert count_orders(passes(rows.shuffle(20, seed=1, reshuffle_each_iteration=False))) == old
    new = count_orders(passes(rows.shuffle(20, seed=1)))
    assert f"{new} orders in {EPOCHS} epochs, not {old}" == figure


def test_input_queue(figure):
    old = count_orders(measured("orders")["queued"])
    rows = tf.data.Dataset.from_tensor_slices(np.arange(20))
    assert count_orders(passes(rows.shuffle(20))) == old
    assert f"{count_orders(passes(rows))} order in {EPOCHS} epochs, not {old}" == figure


def test_reused_scope(figure):
    old, halves = measured("reuse"), np.split(ROWS, 2)
    shared = layers.Dense(2)
    assert_agrees([apply(shared, old.weights, halves[0]), shared(halves[1])], old.outputs)
    towers = [layers.Dense(2, name="dense") for _ in halves]
    for tower, half in zip(towers, halves):
        tower(half)
    new = {id(weight) for tower in towers for weight in tower.weights}
    assert f"{len(new)} variables, not {len(old.weights)}" == figure


def test_repeated_cell(figure):
    old, shared = measured("recurrent")["repeated"], layers.SimpleRNN(2, return_sequences=True)
    assert_agrees(shared(apply(shared, keras_weights(*old.weights), SEQUENCES)), old.outputs[0])
    stack = [layers.SimpleRNN(2, return_sequences=True) for _ in range(2)]
    new = keras.Sequential([keras.Input(SEQUENCES.shape[1:]), *stack]).count_params()
    assert f"{new} weights, not {sum(weight.size for weight in old.weights)}" == figure
