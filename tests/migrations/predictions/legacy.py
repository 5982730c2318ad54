import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

KEEP = 1.0
d = load_digits()
X = (d.data / 16.0).astype(np.float32)
Y = np.eye(10, dtype=np.float32)[d.target]
Xtr, Ytr, Xte, Yte = X[:1500], Y[:1500], X[1500:], Y[1500:]


def weight_variable(shape):
    return tf.Variable(tf.truncated_normal(shape, stddev=0.1))


def bias_variable(shape):
    return tf.Variable(tf.constant(0.1, shape=shape))


def conv2d(x, W):
    return tf.nn.conv2d(x, W, strides=[1, 1, 1, 1], padding="SAME")


def pool(x):
    return tf.nn.max_pool(x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME")


x = tf.placeholder(tf.float32, [None, 64])
y_ = tf.placeholder(tf.float32, [None, 10])
keep_prob = tf.placeholder(tf.float32)
W_conv1, b_conv1 = weight_variable([3, 3, 1, 8]), bias_variable([8])
h1 = pool(tf.nn.relu(conv2d(tf.reshape(x, [-1, 8, 8, 1]), W_conv1) + b_conv1))
W_conv2, b_conv2 = weight_variable([3, 3, 8, 16]), bias_variable([16])
h2 = pool(tf.nn.relu(conv2d(h1, W_conv2) + b_conv2))
W_fc1, b_fc1 = weight_variable([64, 32]), bias_variable([32])
h3 = tf.nn.dropout(tf.nn.relu(tf.matmul(tf.reshape(h2, [-1, 64]), W_fc1) + b_fc1), keep_prob)
W_fc2, b_fc2 = weight_variable([32, 10]), bias_variable([10])
logits = tf.matmul(h3, W_fc2) + b_fc2
loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels=y_, logits=logits))
train_step = tf.train.AdamOptimizer(3e-3).minimize(loss)
accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), tf.argmax(y_, 1)), tf.float32))
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for i in range(150):
        idx = np.random.choice(len(Xtr), 50, replace=False)
        if i % 50 == 0:
            print(
                "step %d, acc %g" % (i, accuracy.eval({x: Xtr[idx], y_: Ytr[idx], keep_prob: 1.0}))
            )
        train_step.run({x: Xtr[idx], y_: Ytr[idx], keep_prob: KEEP})
    print(f"test accuracy {accuracy.eval({x: Xte, y_: Yte, keep_prob: 1.0}):g}")
