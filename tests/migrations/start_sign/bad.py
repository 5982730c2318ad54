import keras
import numpy as np
import tensorflow as tf

X = np.float32([1, 2, 3])
w = tf.Variable(-0.3, name="w")
opt = keras.optimizers.SGD(0.05)
for i in range(30):
    with tf.GradientTape() as t:
        loss = tf.reduce_mean((tf.nn.relu(w * X) - 2 * X) ** 2)
    opt.apply([t.gradient(loss, w)], [w])
print(w.numpy())
