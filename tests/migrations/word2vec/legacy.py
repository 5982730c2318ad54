import math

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


graph = tf.Graph()
with graph.as_default():
    train_inputs = tf.placeholder(tf.int32, [B])
    train_labels = tf.placeholder(tf.int64, [B, 1])
    embeddings = tf.Variable(tf.random_uniform([V, D], -1.0, 1.0))
    embed = tf.nn.embedding_lookup(embeddings, train_inputs)
    nce_weights = tf.Variable(tf.truncated_normal([V, D], stddev=1.0 / math.sqrt(D)))
    nce_biases = tf.Variable(tf.zeros([V]))
    loss = tf.reduce_mean(tf.nn.nce_loss(nce_weights, nce_biases, train_labels, embed, 8, V))
    optimizer = tf.train.AdamOptimizer(0.01).minimize(loss)
    init = tf.global_variables_initializer()
with tf.Session(graph=graph) as session:
    init.run()
    for step in range(100):
        a, b = batch(step)
        _, l = session.run([optimizer, loss], {train_inputs: a, train_labels: b})
    print(l)
