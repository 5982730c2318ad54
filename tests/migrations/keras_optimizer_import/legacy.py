import numpy as np
from tensorflow.keras.layers import Dense
from tensorflow.keras.models import Sequential
from tensorflow.keras.optimizers import SGD

rs = np.random.RandomState(0)
x = rs.normal(size=(32, 3)).astype("float32")
y = (x.dot([[1.0], [-2.0], [0.5]]) + 1).astype("float32")
m = Sequential([Dense(1, input_shape=(3,), kernel_initializer="zeros")])
m.compile(SGD(lr=0.1), "mse")
m.fit(x, y, batch_size=32, epochs=20, shuffle=False, verbose=0)
print(m.get_weights()[0].ravel())
