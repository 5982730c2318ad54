import numpy as np
import tensorflow as tf


class Network:
    def __init__(self, session, name):
        self.session, self.name = session, name
        with tf.variable_scope(name):
            self.state = tf.placeholder(tf.float32, [None, 3])
            net = tf.layers.dense(self.state, 5, activation=tf.nn.tanh)
            self.q = tf.layers.dense(net, 2)
        self.action = tf.argmax(self.q, 1)
        self.target = tf.placeholder(tf.float32, [None, 2])
        self.loss = tf.losses.mean_squared_error(self.target, self.q)
        self.update = tf.train.AdamOptimizer(0.01).minimize(self.loss)

    def predict(self, states):
        return self.session.run(self.q, {self.state: states})


def copy_ops(source, destination):
    ops = []
    sources = tf.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES, scope=source)
    destinations = tf.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES, scope=destination)
    for a, b in zip(sources, destinations):
        ops.append(b.assign(a.value()))
    return ops


def synchronize(sess, ops):
    for op in ops:
        sess.run(op)


def main():
    with tf.Session() as sess:
        online = Network(sess, "online")
        frozen = Network(sess, "frozen")
        tf.global_variables_initializer().run()
        copy = copy_ops("online", "frozen")
        synchronize(sess, copy)
        for step in range(6):
            states = np.random.rand(4, 3)
            action = sess.run(online.action, feed_dict={online.state: [states[0]]})[0]
            wanted = online.predict(states)
            wanted[:, action] = 1 + 0.9 * frozen.predict(states).max(1)
            loss, _ = sess.run(
                [online.loss, online.update], {online.state: states, online.target: wanted}
            )
            if step % 3 == 2:
                sess.run(copy)
        print(loss)


if __name__ == "__main__":
    main()
