import numpy as np
import tensorflow as tf

rng = np.random.RandomState(10)
X = rng.normal(size=(80, 4)).astype("float32")
Y = (X @ rng.normal(size=(4, 1)) + rng.normal(size=(80, 1)) > -1.2).astype("float32")


def experiment(rate):
    tf.reset_default_graph()
    w = tf.Variable(tf.random_normal([4, 1], stddev=0.1))
    b = tf.Variable(tf.zeros([1]))
    logits = tf.matmul(X, w) + b
    loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels=Y, logits=logits))
    train_op = tf.train.GradientDescentOptimizer(rate).minimize(loss)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for _ in range(40):
            sess.run(train_op)
        return sess.run(loss)


for rate in [0.5, 0.1]:
    print(rate, experiment(rate))
