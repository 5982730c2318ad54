import keras
import numpy as np
import tensorflow as tf

rs = np.random.RandomState(0)
ids = np.array([0, 1, 1, 1, 2, 3, 3, 4])
y = rs.normal(size=(8, 2)).astype("float32")
e = tf.Variable(rs.normal(size=(6, 2)).astype("float32"), name="e")
opt = __import__("eager.optimizers").optimizers.AdamOptimizer(0.05)
for _ in range(20):
    with tf.GradientTape() as t:
        loss = tf.reduce_mean((tf.nn.embedding_lookup(e, ids) - y) ** 2)
    opt.apply([t.gradient(loss, e)], [e])
