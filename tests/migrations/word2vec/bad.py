import math

import keras
import numpy as np
import tensorflow as tf

V, D, B = 200, 16, 32
rs = np.random.RandomState(0)
corpus = np.minimum(rs.zipf(1.3, 5000), V) - 1


def batch(step):
    pos = np.arange(step * B, (step + 1) * B) + 1
    return corpus[pos].astype(np.int32), corpus[pos + rs.choice([-1, 1], B)][:, None].astype(
        np.int64
    )


embeddings = tf.Variable(tf.random.uniform([V, D], -1.0, 1.0))
nce_weights = tf.Variable(tf.random.truncated_normal([V, D], stddev=1.0 / math.sqrt(D)))
nce_biases = tf.Variable(tf.zeros([V]))
params = [embeddings, nce_weights, nce_biases]
opt = keras.optimizers.Adam(0.01, epsilon=1e-8)


@tf.function
def train(inputs, labels):
    with tf.GradientTape() as tape:
        embed = tf.nn.embedding_lookup(embeddings, inputs)
        loss = tf.reduce_mean(tf.nn.nce_loss(nce_weights, nce_biases, labels, embed, 8, V))
    opt.apply_gradients(zip(tape.gradient(loss, params), params))
    return loss


for step in range(100):
    l = train(*batch(step))
print(float(l))
