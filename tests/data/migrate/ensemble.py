import numpy as np
import tensorflow as tf

rng = np.random.RandomState(0)
images = rng.rand(16, 36)
labels = np.eye(3)[rng.randint(0, 3, 16)]


class Model:
    def __init__(self, sess, name, rate):
        self.sess = sess
        self.name = name
        self._build(rate)

    def _build(self, rate):
        with tf.variable_scope(self.name):
            self.training = tf.placeholder(tf.bool)
            self.X = tf.placeholder(tf.float32, [None, 36])
            self.Y = tf.placeholder(tf.float32, [None, 3])
            image = tf.reshape(self.X, [-1, 6, 6, 1])
            conv = tf.layers.conv2d(
                inputs=image, filters=2, kernel_size=[3, 3], padding="SAME", activation=tf.nn.tanh
            )
            pool = tf.layers.max_pooling2d(inputs=conv, pool_size=[2, 2], padding="SAME", strides=2)
            dropped = tf.layers.dropout(inputs=pool, rate=0.3, training=self.training)
            W = tf.get_variable("W", shape=[18, 3])
            self.logits = tf.matmul(tf.reshape(dropped, [-1, 18]), W)
        self.cost = tf.reduce_mean(
            tf.nn.softmax_cross_entropy_with_logits(logits=self.logits, labels=self.Y)
        )
        self.optimizer = tf.train.AdamOptimizer(learning_rate=rate).minimize(self.cost)
        correct = tf.equal(tf.argmax(self.logits, 1), tf.argmax(self.Y, 1))
        self.accuracy = tf.reduce_mean(tf.cast(correct, tf.float32))

    def predict(self, x, training=False):
        return self.sess.run(self.logits, feed_dict={self.X: x, self.training: training})

    def get_accuracy(self, x, y, training=False):
        return self.sess.run(
            self.accuracy, feed_dict={self.X: x, self.Y: y, self.training: training}
        )

    def train(self, x, y, training=True):
        return self.sess.run(
            [self.cost, self.optimizer], feed_dict={self.X: x, self.Y: y, self.training: training}
        )


sess = tf.Session()
models = []
for m in range(2):
    models.append(Model(sess, "model" + str(m), 0.01))
sess.run(tf.global_variables_initializer())
for epoch in range(4):
    for m in models:
        c, _ = m.train(images, labels)
votes = sum(m.predict(images) for m in models)
right = tf.equal(tf.argmax(votes, 1), tf.argmax(labels, 1))
print(
    c, models[0].get_accuracy(images, labels), sess.run(tf.reduce_mean(tf.cast(right, tf.float32)))
)
