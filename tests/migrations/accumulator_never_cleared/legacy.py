import numpy as np
import tensorflow as tf

rng = np.random.RandomState(25)
X = rng.normal(size=(96, 3)).astype("float32")
Y = (X @ rng.normal(size=(3, 1)) + 1.5 + 0.3 * rng.normal(size=(96, 1))).astype("float32")

x = tf.placeholder(tf.float32, [None, 3])
y = tf.placeholder(tf.float32, [None, 1])
loss = tf.losses.mean_squared_error(y, tf.layers.dense(x, 1))
opt = tf.train.GradientDescentOptimizer(0.03)
pairs = opt.compute_gradients(loss)
sums = [tf.Variable(tf.zeros(v.shape), trainable=False) for _, v in pairs]
zero_ops = [s.assign(tf.zeros_like(s)) for s in sums]
add_ops = [sums[k].assign_add(g / 3) for k, (g, _) in enumerate(pairs)]
train_op = opt.apply_gradients([(sums[k], v) for k, (_, v) in enumerate(pairs)])

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for step in range(48):
        sess.run(zero_ops)
        for rows in np.arange(96).reshape(4, 3, 8)[step % 4]:
            sess.run(add_ops, {x: X[rows], y: Y[rows]})
        sess.run(train_op)
    print(sess.run(loss, {x: X, y: Y}))
