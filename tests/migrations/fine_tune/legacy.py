import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

d = load_digits()
X = (d.data / 16.0).astype(np.float32)
Y = d.target % 2
x = tf.placeholder(tf.float32, [None, 64])
y = tf.placeholder(tf.int64, [None])
h = tf.layers.dense(x, 32, tf.nn.relu, name="fc1")
h = tf.layers.dense(h, 32, tf.nn.relu, name="fc2")
logits = tf.layers.dense(h, 2, name="new_head")
restorer = tf.train.Saver(tf.global_variables("fc"))
loss = tf.losses.sparse_softmax_cross_entropy(y, logits)
train = tf.train.MomentumOptimizer(0.01, 0.9).minimize(
    loss, var_list=tf.trainable_variables("fc2") + tf.trainable_variables("new_head")
)
saver = tf.train.Saver()
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    restorer.restore(sess, tf.train.latest_checkpoint("ckpt"))
    print("initial loss", sess.run(loss, {x: X, y: Y}))
    for i in range(60):
        s = i * 50 % 1500
        sess.run(train, {x: X[s : s + 50], y: Y[s : s + 50]})
    print("final loss", sess.run(loss, {x: X, y: Y}))
    saver.save(sess, "tuned/model")
