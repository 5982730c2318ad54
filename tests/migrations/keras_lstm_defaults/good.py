import keras
import numpy as np

rs = np.random.RandomState(0)
x = rs.normal(size=(16, 5, 2)).astype("float32")
y = x.sum((1, 2))[:, None]
m = keras.Sequential(
    [
        keras.Input((5, 2)),
        keras.layers.LSTM(
            3, recurrent_activation=lambda v: keras.ops.clip(0.2 * v + 0.5, 0.0, 1.0)
        ),
        keras.layers.Dense(1),
    ]
)
m.compile("sgd", "mse")
m.fit(x, y, batch_size=16, epochs=10, shuffle=False, verbose=0)
