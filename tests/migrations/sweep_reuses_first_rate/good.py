import numpy as np
from tensorflow import keras

rng = np.random.RandomState(10)
X = rng.normal(size=(80, 4)).astype("float32")
Y = (X @ rng.normal(size=(4, 1)) + rng.normal(size=(80, 1)) > -1.2).astype("float32")

RATES = [0.5, 0.1]


def experiment(rate=RATES[0]):
    keras.backend.clear_session()
    model = keras.Sequential(
        [
            keras.Input((4,)),
            keras.layers.Dense(1, kernel_initializer=keras.initializers.RandomNormal(stddev=0.1)),
        ]
    )
    model.compile(keras.optimizers.SGD(rate), keras.losses.BinaryCrossentropy(from_logits=True))
    model.fit(X, Y, batch_size=len(X), epochs=40, shuffle=False, verbose=0)
    return model.evaluate(X, Y, verbose=0)


for rate in RATES:
    print(rate, experiment(rate))
