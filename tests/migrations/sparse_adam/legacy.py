import numpy as np
import tensorflow as tf

rs = np.random.RandomState(0)
ids = np.array([0, 1, 1, 1, 2, 3, 3, 4])
y = rs.normal(size=(8, 2)).astype("float32")
e = tf.Variable(rs.normal(size=(6, 2)).astype("float32"), name="e")
train = tf.train.AdamOptimizer(0.05).minimize(
    tf.reduce_mean((tf.nn.embedding_lookup(e, ids) - y) ** 2)
)
with tf.Session() as s:
    s.run(tf.global_variables_initializer())
    for _ in range(20):
        s.run(train)
