import numpy as np
import tensorflow as tf

rng = np.random.RandomState(17)
X = rng.normal(size=(70, 4)).astype("float32")
Y = (X @ rng.normal(size=(4, 1)) + rng.normal(size=(70, 1)) > -1.2).astype("float32")

design = tf.concat([tf.ones([len(X), 1]), X], axis=1)
theta = tf.Variable(tf.zeros([5, 1]))

for _ in range(50):
    with tf.GradientTape() as tape:
        fit = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(Y, design @ theta))
        total = fit + 0.2 * tf.nn.l2_loss(theta)
    theta.assign(theta - 0.4 * tape.gradient(total, theta))
print(theta.numpy())
