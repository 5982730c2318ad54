"""Keras 3 layers and activations that compute what TF1's did, where no Keras argument can."""

from typing import Any

import keras
import tensorflow as tf

__all__ = ["FusedBatchNormalization", "hard_sigmoid"]

# TF1 raised any smaller epsilon to this one, the least that cuDNN accepted.
_LEAST_EPSILON = 1.001e-5


_serializable = keras.saving.register_keras_serializable(package="tfparity")


@_serializable
def hard_sigmoid(x: tf.Tensor) -> tf.Tensor:
    """TF1's hard sigmoid, whose slope is 1/5 where Keras 3's is 1/6.

    It was the default `recurrent_activation` of `tf.keras.layers.LSTM` and `GRU`.
    """
    return tf.clip_by_value(0.2 * x + 0.5, 0, 1)


@_serializable
class FusedBatchNormalization(keras.layers.BatchNormalization):
    """Batch normalization by TF1's fused kernel, with the arguments and weights of Keras's layer.

    The moving variance averages each batch's unbiased variance, where Keras's averages the biased
    one. As in TF1, masks are ignored, epsilon is at least 1.001e-5, and there is no float64.

    `tf.layers` and `tf.keras` chose this kernel for 4-D inputs, and `tf.contrib.layers` for 2-D
    ones too. This layer uses it at any rank, so keep Keras's own where TF1 did not fuse.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if getattr(self, "renorm", False) or self.synchronized or self.compute_dtype == "float64":
            raise ValueError(
                "TF1's fused kernel has no renorm, synchronized or float64 form. "
                "Use keras.layers.BatchNormalization."
            )

    def call(self, inputs: tf.Tensor, training: bool | None = None, mask: Any = None) -> tf.Tensor:
        training = bool(training and self.trainable)
        channels_last = keras.ops.moveaxis(tf.cast(inputs, tf.float32), self.axis, -1)
        channels = self.moving_mean.shape[0]
        outputs, mean, unbiased_variance, *_ = tf.raw_ops.FusedBatchNormV3(
            x=tf.reshape(channels_last, [-1, 1, 1, channels]),
            scale=self.gamma if self.scale else tf.ones(channels),
            offset=self.beta if self.center else tf.zeros(channels),
            mean=[] if training else self.moving_mean,
            variance=[] if training else self.moving_variance,
            epsilon=max(self.epsilon, _LEAST_EPSILON),
            is_training=training,
        )
        if training:
            for average, value in (
                (self.moving_mean, mean),
                (self.moving_variance, unbiased_variance),
            ):
                average.assign_sub((average - value) * (1 - self.momentum))
        outputs = keras.ops.moveaxis(tf.reshape(outputs, tf.shape(channels_last)), -1, self.axis)
        return tf.cast(outputs, self.compute_dtype)
