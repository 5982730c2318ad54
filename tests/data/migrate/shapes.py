import numpy as np
import tensorflow as tf

flags = tf.app.flags
flags.DEFINE_integer("steps", 4, "How long to train.")
FLAGS = flags.FLAGS


def dense(x, size, name):
    width = x.get_shape()[1].value
    with tf.variable_scope(name):
        w = tf.get_variable(
            "w", [width, size], initializer=tf.truncated_normal_initializer(stddev=0.3)
        )
        b = tf.get_variable("b", size, initializer=tf.zeros_initializer)
    tf.add_to_collection("penalties", 0.01 * tf.nn.l2_loss(w))
    return tf.matmul(x, w) + b, w


def flatten(x):
    size = x.get_shape()[1:].num_elements()
    return tf.reshape(x, [-1, size]), size


def build():
    x = tf.placeholder(tf.float32, [None, 2, 3])
    y = tf.placeholder(tf.int64, [None])
    flat, size = flatten(x)
    scale = tf.Variable(tf.ones([size]))
    hidden, first = dense(flat * scale, 4, "hidden")
    logits, _ = dense(tf.nn.softplus(hidden), 3, "logits")
    loss = tf.losses.sparse_softmax_cross_entropy(y, logits) + tf.add_n(
        tf.get_collection("penalties")
    )
    _, accuracy = tf.metrics.accuracy(y, tf.argmax(logits, 1))
    return x, y, loss, accuracy, first


def fill(x, y):
    return {x: np.random.rand(5, 2, 3), y: np.random.randint(0, 3, 5)}


def evaluate(sess, op, x, y):
    print(sess.run(op, feed_dict=fill(x, y)))


def main(_):
    with tf.Graph().as_default():
        x, y, loss, accuracy, first = build()
        rate = tf.placeholder(tf.float32, [])
        train_op = tf.train.AdagradOptimizer(rate).minimize(loss)
        with tf.Session() as sess:
            sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
            for step in range(FLAGS.steps):
                feed = fill(x, y)
                feed[rate] = 0.1 / (1 + step)
                sess.run(train_op, feed)
                evaluate(sess, accuracy, x, y)
            evaluate(sess, loss, x, y)
            print(sess.run(first).shape)


if __name__ == "__main__":
    tf.app.run()
