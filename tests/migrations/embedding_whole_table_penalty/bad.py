import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(5)
users, items = rng.randint(20, size=160), rng.randint(15, size=160)
taste = rng.normal(size=(20, 2)) @ rng.normal(size=(2, 15))
ratings = taste[users, items].astype("float32")

init = keras.initializers.TruncatedNormal
item_table = keras.layers.Embedding(15, 4, embeddings_initializer=init(stddev=0.3))
user_table = keras.layers.Embedding(20, 4, embeddings_initializer=init(stddev=0.3))
optimizer = keras.optimizers.Adagrad(0.1, epsilon=0.0)
batches = tf.data.Dataset.from_tensor_slices((users, items, ratings)).batch(16).repeat(12)

for u, i, r in batches:
    with tf.GradientTape() as tape:
        q, p = item_table(i), user_table(u)
        weights = item_table.trainable_weights + user_table.trainable_weights
        penalty = sum(tf.nn.l2_loss(w) for w in weights)
        cost = tf.nn.l2_loss(tf.reduce_sum(p * q, 1) - r) + 0.05 * penalty
    # Making the gradients dense sums repeated rows before Adagrad squares them, as TF1 does.
    grads = [tf.convert_to_tensor(g) for g in tape.gradient(cost, weights)]
    optimizer.apply_gradients(zip(grads, weights, strict=True))
print(float(cost))
