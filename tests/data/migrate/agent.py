import numpy as np
import tensorflow as tf


class Agent:
    def __init__(self, features, actions, gamma=0.9):
        self.features, self.actions, self.gamma = features, actions, gamma
        self._build_net()
        old = tf.get_collection("old_params")
        new = tf.get_collection("new_params")
        self.replace_op = [tf.assign(t, e) for t, e in zip(old, new)]
        self.sess = tf.Session()
        self.sess.run(tf.global_variables_initializer())
        self.saver = tf.train.Saver()

    def _layer(self, x, size, name, collection):
        with tf.variable_scope(name):
            names = [collection, tf.GraphKeys.GLOBAL_VARIABLES]
            w = tf.get_variable(
                "w", [x.get_shape()[1], size], initializer=self.start, collections=names
            )
            b = tf.get_variable(
                "b", [1, size], initializer=tf.constant_initializer(0.1), collections=names
            )
            return tf.matmul(x, w) + b

    def _build_net(self):
        self.start = tf.random_normal_initializer(0.0, 0.3)
        self.s = tf.placeholder(tf.float32, [None, self.features])
        self.s_ = tf.placeholder(tf.float32, [None, self.features])
        self.r = tf.placeholder(tf.float32, [None])
        with tf.variable_scope("new"):
            h = tf.tanh(self._layer(self.s, 4, "l1", "new_params"))
            self.q = self._layer(h, self.actions, "l2", "new_params")
        with tf.variable_scope("old"):
            h = tf.tanh(self._layer(self.s_, 4, "l1", "old_params"))
            self.q_next = self._layer(h, self.actions, "l2", "old_params")
        target = tf.stop_gradient(self.r + self.gamma * tf.reduce_max(self.q_next, axis=1))
        self.loss = tf.reduce_mean(tf.squared_difference(target, self.q[:, 0]))
        self._train_op = tf.train.RMSPropOptimizer(0.01).minimize(self.loss)

    def choose(self, s):
        return np.argmax(self.sess.run(self.q, feed_dict={self.s: s[None]}))

    def learn(self, step, s, r, s_):
        if step % 3 == 0:
            self.sess.run(self.replace_op)
        _, self.cost = self.sess.run(
            [self._train_op, self.loss], feed_dict={self.s: s, self.r: r, self.s_: s_}
        )


agent = Agent(3, 2)
for step in range(6):
    s = np.random.rand(5, 3)
    agent.learn(step, s, [float(agent.choose(each)) for each in s], s + 0.1)
agent.saver.save(agent.sess, "./agent.ckpt")
print(agent.cost)
