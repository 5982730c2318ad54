import numpy as np
import tensorflow as tf

rng = np.random.RandomState(22)
inputs = (rng.randn(128, 3) * [1, 10, 4] + [0, 30, -5]).astype(np.float32)
outputs = (inputs[:, :1] + 0.1 * inputs[:, 1:2] + 0.1 * rng.randn(128, 1)).astype(np.float32)

x = tf.placeholder(tf.float32, [None, 3])
y = tf.placeholder(tf.float32, [None, 1])
is_training = tf.placeholder_with_default(False, [])
h = tf.layers.dense(x, 5, use_bias=False)
h = tf.nn.elu(tf.layers.batch_normalization(h, momentum=0.9, training=is_training))
loss = tf.losses.mean_squared_error(y, tf.layers.dense(h, 1))
with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
    train_op = tf.train.GradientDescentOptimizer(0.01).minimize(loss)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for step in range(80):
        i = step % 4 * 32
        sess.run(train_op, {x: inputs[i : i + 32], y: outputs[i : i + 32], is_training: True})
    print(sess.run(loss, {x: inputs, y: outputs}))
