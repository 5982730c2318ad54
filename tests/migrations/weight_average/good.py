import keras
import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

d = load_digits()
X = (d.data / 16.0).astype(np.float32)
Y = d.target
model = keras.Sequential(
    [
        keras.Input((64,)),
        keras.layers.Dense(
            32, "relu", kernel_initializer=keras.initializers.TruncatedNormal(stddev=0.1)
        ),
        keras.layers.Dense(10, kernel_initializer=keras.initializers.TruncatedNormal(stddev=0.1)),
    ]
)
opt = keras.optimizers.SGD(keras.optimizers.schedules.ExponentialDecay(0.5, 30, 0.9))
scc = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
shadow = [tf.Variable(v.value, trainable=False) for v in model.trainable_variables]


@tf.function
def step(x, y):
    with tf.GradientTape() as tape:
        loss = scc(y, model(x))
    opt.apply_gradients(
        zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
    )
    n = tf.cast(opt.iterations, tf.float32)
    decay = tf.minimum(0.99, (1 + n) / (10 + n))
    for s, v in zip(shadow, model.trainable_variables):
        s.assign_sub((1 - decay) * (s - v))


for i in range(120):
    s = i * 50 % 1500
    step(X[s : s + 50], Y[s : s + 50])
eval_model = keras.models.clone_model(model)
eval_model.set_weights([s.numpy() for s in shadow])
print(f"test loss with averaged weights {scc(Y[1500:], eval_model(X[1500:])):.4f}")
