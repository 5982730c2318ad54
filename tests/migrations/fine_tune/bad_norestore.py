import keras
import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

d = load_digits()
X = (d.data / 16.0).astype(np.float32)
Y = d.target % 2
model = keras.Sequential(
    [
        keras.Input((64,)),
        keras.layers.Dense(32, activation="relu", name="fc1"),
        keras.layers.Dense(32, activation="relu", name="fc2"),
        keras.layers.Dense(2, name="new_head"),
    ]
)
reader = tf.train.load_checkpoint("ckpt")
for name in []:
    model.get_layer(name).set_weights(
        [reader.get_tensor(name + "/kernel"), reader.get_tensor(name + "/bias")]
    )
model.get_layer("fc1").trainable = False
model.compile(
    keras.optimizers.SGD(0.01, 0.9), keras.losses.SparseCategoricalCrossentropy(from_logits=True)
)
print("initial loss", model.evaluate(X, Y, verbose=0))
model.fit(X[:1500], Y[:1500], batch_size=50, epochs=2, shuffle=False, verbose=0)
print("final loss", model.evaluate(X, Y, verbose=0))
model.save("tuned.keras")
