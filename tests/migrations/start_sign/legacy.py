import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
X = np.float32([1, 2, 3])
w = tf.Variable(0.3, name="w")
train = tf.train.GradientDescentOptimizer(0.05).minimize(
    tf.reduce_mean((tf.nn.relu(w * X) - 2 * X) ** 2)
)
sess = tf.Session()
sess.run(tf.global_variables_initializer())
for i in range(30):
    sess.run(train)
print(sess.run(w))
