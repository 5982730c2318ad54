import numpy as np
from tensorflow.keras.layers import LSTM, Dense
from tensorflow.keras.models import Sequential

rs = np.random.RandomState(0)
x = rs.normal(size=(16, 5, 2)).astype("float32")
y = x.sum((1, 2))[:, None]
m = Sequential([LSTM(3, input_shape=(5, 2)), Dense(1)])
print(m.layers[0].get_config()["recurrent_activation"])
m.compile("sgd", "mse")
m.fit(x, y, batch_size=16, epochs=10, shuffle=False, verbose=0)
