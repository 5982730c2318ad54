import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

d = load_digits()
ds = tf.data.Dataset.from_tensor_slices((d.data.astype(np.float32), d.target))
ds = ds.map(lambda a, b: (a / 16.0, b)).shuffle(500).batch(64).prefetch(1)
it = ds.make_initializable_iterator()
x, y = it.get_next()
logits = tf.layers.dense(tf.layers.dense(x, 32, tf.nn.relu), 10)
loss = tf.losses.sparse_softmax_cross_entropy(y, logits)
train_op = tf.train.AdamOptimizer(1e-2).minimize(loss, tf.train.get_or_create_global_step())
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for epoch in range(3):
        sess.run(it.initializer)
        while True:
            try:
                _, l = sess.run([train_op, loss])
            except tf.errors.OutOfRangeError:
                break
        print(epoch, l)
