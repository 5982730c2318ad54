import keras
import numpy as np

rs = np.random.RandomState(0)
x = rs.normal(size=(32, 3)).astype("float32")
y = (x.dot([[1.0], [-2.0], [0.5]]) + 1).astype("float32")
m = keras.Sequential(
    [keras.Input((3,)), keras.layers.Dense(1, kernel_initializer="zeros", name="d")]
)
m.compile(keras.optimizers.SGD(0.05, use_ema=True, ema_momentum=0.9), "mse")
m.fit(x, y, batch_size=8, epochs=5, shuffle=False, verbose=0)
