import keras
import numpy as np

rs = np.random.RandomState(0)
x = rs.normal(size=(32, 3)).astype("float32")
y = (x.dot([[1.0], [-2.0], [0.5]]) + 1).astype("float32")
m = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, kernel_initializer="zeros")])
m.compile(keras.optimizers.SGD(0.01), "mse")
m.fit(x, y, batch_size=32, epochs=20, shuffle=False, verbose=0)
