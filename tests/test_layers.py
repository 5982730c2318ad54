"""eager.layers against TensorFlow 1.15, and in every place that a Keras layer goes."""

from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from on_tf1 import FUSED, GRID, IMAGES, TARGETS, measured

from eager.layers import FusedBatchNormalization, hard_sigmoid


def train_normalization(layer, batches, wrap=lambda step: step):
    """The twin of the function of this name in on_tf1."""
    layer.build(batches.shape[1:])

    @wrap
    def step(inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = layer(inputs, training=True)
            loss = tf.reduce_mean(tf.square(outputs - np.resize(TARGETS, batches.shape[1:])))
        gradient, *gradients = tape.gradient(loss, [inputs, *layer.trainable_weights])
        for weight, slope in zip(layer.trainable_weights, gradients):
            weight.assign_sub(0.1 * slope)
        return outputs, gradient

    for batch in batches:
        outputs, gradient = step(tf.constant(batch))
    return SimpleNamespace(
        outputs=outputs, gradient=gradient, weights=layer.get_weights(), inference=layer(batches[0])
    )


def assert_same_training(new, old):
    for name, expected in vars(old).items():
        allowed = 1e-6 * np.abs(expected).max()
        assert_allclose(getattr(new, name), expected, rtol=0, atol=allowed, err_msg=name)


@pytest.mark.parametrize("case", FUSED)
def test_trains_and_infers_as_tf1_did(case):
    batches, arguments = FUSED[case]
    new = train_normalization(FusedBatchNormalization(**arguments), batches)
    assert_same_training(new, measured("batch_norm")[case])


@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_traced_step_does_too(jit_compile):
    wrap = tf.function(jit_compile=jit_compile, autograph=False)
    new = train_normalization(FusedBatchNormalization(), IMAGES, wrap)
    assert_same_training(new, measured("batch_norm")["defaults"])


@pytest.mark.parametrize(
    ("shape", "axis"), [((16, 3), -1), ((2, 3, 8), 1), ((2, 2, 4, 3), 3), ((2, 3, 2, 4), -3)]
)
def test_the_moving_variance_is_unbiased_along_any_axis(shape, axis):
    x = IMAGES[:2].reshape(shape)
    layer = FusedBatchNormalization(axis, 0.0)
    plain = keras.layers.BatchNormalization(axis)
    assert_allclose(layer(x, training=True), plain(x, training=True), atol=1e-6)
    channels = np.moveaxis(x, axis, 0).reshape(3, -1)
    assert_allclose(layer.moving_mean, channels.mean(1), rtol=1e-6)
    assert_allclose(layer.moving_variance, channels.var(1, ddof=1), rtol=1e-6)


def test_a_frozen_layer_infers_and_keeps_its_statistics():
    layer = FusedBatchNormalization(trainable=False)
    assert_allclose(layer(IMAGES[0], training=True), IMAGES[0] / np.sqrt(1.001), rtol=1e-6)
    assert_array_equal(layer.get_weights()[2:], [[0] * 3, [1] * 3])


def test_mixed_precision_keeps_float32_statistics():
    layer = FusedBatchNormalization(momentum=0.0, dtype="mixed_float16")
    assert layer(IMAGES[0], training=True).dtype == tf.float16
    assert_allclose(layer.moving_variance, IMAGES[0].var((0, 1, 2), ddof=1), rtol=1e-3)


def test_a_fitted_model_survives_saving(tmp_path):
    model = keras.Sequential([keras.Input((None, None, 3)), FusedBatchNormalization(momentum=0.5)])
    model.compile("sgd", "mse")
    model.fit(IMAGES[0], TARGETS, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    (layer,) = loaded.layers
    assert (type(layer), layer.momentum) == (FusedBatchNormalization, 0.5)
    assert_allclose(layer.moving_variance, (1 + IMAGES[0].var((0, 1, 2), ddof=1)) / 2, rtol=1e-6)
    assert_array_equal(loaded(IMAGES[1]), model(IMAGES[1]))


@pytest.mark.parametrize("arguments", [{"synchronized": True}, {"dtype": "float64"}])
def test_what_tf1_could_not_fuse_is_refused(arguments):
    with pytest.raises(ValueError, match="Use keras.layers.BatchNormalization"):
        FusedBatchNormalization(**arguments)


def test_hard_sigmoid_has_tf1s_values_and_slopes():
    x = tf.constant(GRID)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = hard_sigmoid(x)
    assert_array_equal([y, tape.gradient(y, x)], measured("activations")["hard_sigmoid"])


def test_hard_sigmoid_does_not_come_back_from_a_file_as_its_keras_namesake(tmp_path):
    layer = keras.layers.LSTM(2, recurrent_activation=hard_sigmoid)
    keras.Sequential([keras.Input((4, 3)), layer]).save(tmp_path / "model.keras")
    (loaded,) = keras.saving.load_model(tmp_path / "model.keras").layers
    assert loaded.recurrent_activation is hard_sigmoid
