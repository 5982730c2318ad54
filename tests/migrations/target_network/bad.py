import random
from collections import deque

import keras
import numpy as np
import tensorflow as tf
from env import Walk


def net():
    return keras.Sequential(
        [keras.Input((4,)), keras.layers.Dense(16, activation="relu"), keras.layers.Dense(2)]
    )


online, target = net(), net()
target.set_weights(online.get_weights())
opt = keras.optimizers.Adam(1e-2, epsilon=1e-8)
huber = keras.losses.Huber()


@tf.function
def train(s, a, r, s2, done):
    y = r + 0.9 * (1 - done) * tf.reduce_max(target(s2), 1)
    with tf.GradientTape() as tape:
        loss = huber(y, tf.reduce_sum(online(s) * tf.one_hot(a, 2), 1))
    opt.apply_gradients(
        zip(tape.gradient(loss, online.trainable_variables), online.trainable_variables)
    )
    return loss


env, buf = Walk(), deque(maxlen=500)
obs = env.reset()
for t in range(1, 131):
    act = random.randrange(2) if random.random() < 0.3 else int(np.argmax(online(obs[None])))
    nxt, rew, end = env.step(act)
    buf.append((obs, act, rew, nxt, end))
    obs = env.reset() if end else nxt
    if t > 30:
        S, A, R, S2, D = map(np.array, zip(*random.sample(list(buf), 16)))
        l = train(S, A, R.astype("float32"), S2, D.astype("float32"))
        if t % 40 == 0:
            target.set_weights(online.get_weights())
print(float(l))
