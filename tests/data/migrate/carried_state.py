import numpy as np
import tensorflow as tf

x = tf.placeholder(tf.float32, [None, 4, 1])
y = tf.placeholder(tf.float32, [None, 4, 1])
cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.BasicLSTMCell(3) for _ in range(2)])
start = cell.zero_state(2, tf.float32)
outputs, final = tf.nn.dynamic_rnn(cell, x, initial_state=start)
guess = tf.layers.dense(outputs + final[-1].h[:, None], 1)
loss = tf.losses.mean_squared_error(y, guess)
step = tf.Variable(0, trainable=False)
rate = tf.train.exponential_decay(0.05, step, 2, 0.5, staircase=True)
optimizer = tf.train.AdamOptimizer(rate)
pairs = [(tf.clip_by_value(g, -0.1, 0.1), v) for g, v in optimizer.compute_gradients(loss)]
train_op = optimizer.apply_gradients(pairs, global_step=step)

sess = tf.InteractiveSession()
tf.global_variables_initializer().run()
for i in range(5):
    t = np.arange(8 * i, 8 * i + 8).reshape(2, 4, 1) / 4
    feed = {x: np.sin(t), y: np.cos(t)}
    if i > 0:
        feed[start] = state
    _, state, value = sess.run([train_op, final, loss], feed)
print(value, state[0].c.shape, step.eval())
