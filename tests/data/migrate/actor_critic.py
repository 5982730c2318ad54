import numpy as np
import tensorflow as tf


class Encoder:
    def __init__(self, inputs, size):
        self.w = tf.Variable(tf.random_normal([int(inputs.shape[1]), size]))
        self.output = tf.tanh(tf.matmul(inputs, self.w))


class Layer:
    def __init__(self, n, m):
        self.w = tf.Variable(np.random.randn(n, m).astype("float32"))

    def forward(self, x):
        return tf.matmul(x, self.w)


def critic(h, reuse=False):
    with tf.variable_scope("critic") as scope:
        if reuse:
            scope.reuse_variables()
        for i, size in enumerate([4, 4]):
            h = tf.layers.dense(h, size, tf.nn.tanh, name=f"h{i}")
        return tf.layers.dense(h, 1, name="out")


x = tf.placeholder(tf.float32, [None, 3])
is_training = tf.placeholder_with_default(False, [])
first = Encoder(x, 4)
second = Encoder(first.output, 3)
head = Layer(3, 3)
fake = head.forward(second.output)
fake = tf.cond(is_training, lambda: fake * 2, lambda: fake)
gap = tf.reduce_mean(critic(x)) - tf.reduce_mean(critic(fake, reuse=True))
every = tf.trainable_variables()
critic_vars = [v for v in every if v.name.startswith("critic")]
other_vars = [v for v in every if not v.name.startswith("critic")]
critic_op = tf.train.GradientDescentOptimizer(0.1).minimize(-gap, var_list=critic_vars)
other_op = tf.train.GradientDescentOptimizer(0.1).minimize(gap, var_list=other_vars)
clip = [v.assign(tf.clip_by_value(v, -0.5, 0.5)) for v in critic_vars]

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for i in range(4):
        batch = np.random.rand(6, 3)
        sess.run(critic_op, {x: batch, is_training: True})
        sess.run(clip)
        sess.run(other_op, {x: batch, is_training: True})
    print(gap.eval({x: batch}), sess.run(first.output, {x: batch}).shape)
