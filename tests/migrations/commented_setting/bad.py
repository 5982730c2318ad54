# os.environ["TF_USE_LEGACY_KERAS"] = "1"   # no longer needed
import numpy as np
import tensorflow as tf

rs = np.random.RandomState(0)
x = rs.normal(size=(32, 3)).astype("float32")
y = (x.dot([[1.0], [-2.0], [0.5]]) + 1).astype("float32")


class Net(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.d = tf.keras.layers.Dense(1, kernel_initializer="zeros", use_bias=False)
        self.b = tf.Variable([0.0])  # Keras 3 does not track this: the trap in docs/traps.md

    def call(self, v):
        return self.d(v) + self.b


m = Net()
m.compile(tf.keras.optimizers.SGD(0.05), "mse")
m.fit(x, y, batch_size=8, epochs=5, shuffle=False, verbose=0)
print("bias", m.b.numpy())
