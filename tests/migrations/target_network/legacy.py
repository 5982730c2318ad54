import random
from collections import deque

import numpy as np
import tensorflow as tf
from env import Walk


def net(s, scope):
    with tf.variable_scope(scope):
        return tf.layers.dense(tf.layers.dense(s, 16, tf.nn.relu), 2)


s, s2 = tf.placeholder(tf.float32, [None, 4]), tf.placeholder(tf.float32, [None, 4])
a, r, done = (
    tf.placeholder(tf.int32, [None]),
    tf.placeholder(tf.float32, [None]),
    tf.placeholder(tf.float32, [None]),
)
q, q2 = net(s, "online"), net(s2, "target")
target = tf.stop_gradient(r + 0.9 * (1 - done) * tf.reduce_max(q2, 1))
loss = tf.losses.huber_loss(target, tf.reduce_sum(q * tf.one_hot(a, 2), 1))
train = tf.train.AdamOptimizer(1e-2).minimize(loss)
sync = [
    tf.assign(t, o)
    for t, o in zip(tf.trainable_variables("target"), tf.trainable_variables("online"))
]
env, buf = Walk(), deque(maxlen=500)
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    sess.run(sync)
    obs = env.reset()
    for t in range(1, 131):
        act = (
            random.randrange(2)
            if random.random() < 0.3
            else int(sess.run(q, {s: obs[None]}).argmax())
        )
        nxt, rew, end = env.step(act)
        buf.append((obs, act, rew, nxt, end))
        obs = env.reset() if end else nxt
        if t > 30:
            S, A, R, S2, D = map(np.array, zip(*random.sample(list(buf), 16)))
            _, l = sess.run([train, loss], {s: S, a: A, r: R, s2: S2, done: D})
            if t % 25 == 0:
                sess.run(sync)
print(l)
