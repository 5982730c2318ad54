import keras
import numpy as np
import tensorflow as tf

rng = np.random.RandomState(0)
xs = rng.randn(16, 5, 3).astype("float32")
ys = xs.sum(axis=(1, 2))[:, None] / 4

model = keras.Sequential(
    [
        keras.Input((5, 3)),
        keras.layers.Dense(4),
        keras.layers.GroupNormalization(groups=1, epsilon=1e-12),  # whole sample, gain per channel
        keras.layers.Activation("tanh"),
        keras.layers.Flatten(),
        keras.layers.Dense(1),
    ]
)
optimizer = keras.optimizers.SGD(0.05)
# train
for _ in range(30):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(xs) - ys))
    optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
print("loss", float(loss))
