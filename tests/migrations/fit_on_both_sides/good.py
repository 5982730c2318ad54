import keras
import numpy as np
import tensorflow as tf

rs = np.random.RandomState(0)
x = rs.normal(size=(32, 3)).astype("float32")
y = (x.dot([[1.0], [-2.0], [0.5]]) + 1).astype("float32")
m = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
m.compile("sgd", "mse")
m.fit(tf.data.Dataset.from_tensor_slices((x, y)).shuffle(32).batch(8), epochs=5, verbose=0)
