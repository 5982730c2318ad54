import numpy as np
import tensorflow as tf

rng = np.random.RandomState(5)
users, items = rng.randint(20, size=160), rng.randint(15, size=160)
taste = rng.normal(size=(20, 2)) @ rng.normal(size=(2, 15))
ratings = taste[users, items].astype("float32")

u = tf.placeholder(tf.int32, [None])
i = tf.placeholder(tf.int32, [None])
r = tf.placeholder(tf.float32, [None])
P = tf.Variable(tf.truncated_normal([20, 4], stddev=0.3), name="user_factors")
Q = tf.Variable(tf.truncated_normal([15, 4], stddev=0.3), name="item_factors")
p, q = tf.nn.embedding_lookup(P, u), tf.nn.embedding_lookup(Q, i)
error = tf.reduce_sum(p * q, 1) - r
cost = tf.nn.l2_loss(error) + 0.05 * (tf.nn.l2_loss(p) + tf.nn.l2_loss(q))
train_op = tf.train.AdagradOptimizer(0.1).minimize(cost)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(12):
        for rows in np.split(np.arange(160), 10):
            sess.run(train_op, {u: users[rows], i: items[rows], r: ratings[rows]})
    print(sess.run(cost, {u: users, i: items, r: ratings}))
