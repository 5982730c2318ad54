import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

d = load_digits()
X = (d.data / 16.0).astype(np.float32)
Y = d.target
x = tf.placeholder(tf.float32, [None, 64])
y = tf.placeholder(tf.int64, [None])
w1 = tf.Variable(tf.truncated_normal([64, 32], stddev=0.1))
b1 = tf.Variable(tf.zeros([32]))
w2 = tf.Variable(tf.truncated_normal([32, 10], stddev=0.1))
b2 = tf.Variable(tf.zeros([10]))


def inference(f):
    return tf.matmul(tf.nn.relu(tf.matmul(x, f(w1)) + f(b1)), f(w2)) + f(b2)


global_step = tf.Variable(0, trainable=False)
loss = tf.reduce_mean(
    tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=inference(lambda v: v))
)
lr = tf.train.exponential_decay(0.5, global_step, 30, 0.9)
step = tf.train.GradientDescentOptimizer(lr).minimize(loss, global_step)
ema = tf.train.ExponentialMovingAverage(0.99, global_step)
with tf.control_dependencies([step]):
    train_op = ema.apply(tf.trainable_variables())
avg = inference(ema.average)
avg_loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=avg))
with tf.Session() as sess:
    tf.global_variables_initializer().run()
    for i in range(120):
        s = i * 50 % 1500
        sess.run(train_op, {x: X[s : s + 50], y: Y[s : s + 50]})
    print(f"test loss with averaged weights {sess.run(avg_loss, {x: X[1500:], y: Y[1500:]}):.4f}")
