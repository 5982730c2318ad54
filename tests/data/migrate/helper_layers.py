import numpy as np
import tensorflow as tf


def add_layer(inputs, in_size, out_size, name, activation=None):
    """One dense layer."""
    with tf.name_scope(name):
        weights = tf.Variable(tf.random_normal([in_size, out_size]))
        biases = tf.Variable(tf.zeros([1, out_size]) + 0.1)
        tf.summary.histogram(name + "/weights", weights)
        z = tf.matmul(inputs, weights) + biases
        z = tf.nn.dropout(z, keep)
        if activation is None:
            outputs = z
        else:
            outputs = activation(z)
        return outputs


def score(points, truth):
    global prediction
    guess = sess.run(prediction, feed_dict={xs: points, keep: 1})
    error = tf.reduce_mean(tf.abs(guess - truth.astype("float32")))
    return sess.run(error, feed_dict={xs: points, ys: truth})


x_data = np.linspace(-1, 1, 30)[:, None]
y_data = x_data**2
xs = tf.placeholder(tf.float32, [None, 1])
ys = tf.placeholder(tf.float32, [None, 1])
keep = tf.placeholder(tf.float32)
hidden = add_layer(xs, 1, 6, "hidden", activation=tf.nn.tanh)
prediction = add_layer(hidden, 6, 1, "output")
loss = tf.reduce_mean(tf.reduce_sum(tf.square(ys - prediction), reduction_indices=[1]))
tf.summary.scalar("loss", loss)
train_step = tf.train.GradientDescentOptimizer(0.05).minimize(loss)
merged = tf.summary.merge_all()
saver = tf.train.Saver()

sess = tf.Session()
if int(tf.__version__.split(".")[0]) < 1:
    writer = tf.train.SummaryWriter("logs", sess.graph)
    init = tf.initialize_all_variables()
else:
    writer = tf.summary.FileWriter("logs", sess.graph)
    init = tf.global_variables_initializer()
sess.run(init)
for i in range(8):
    sess.run(train_step, feed_dict={xs: x_data, ys: y_data, keep: 0.9})
    if i % 4 == 0:
        writer.add_summary(sess.run(merged, feed_dict={xs: x_data, ys: y_data, keep: 1}), i)
        print(score(x_data, y_data))
        path = saver.save(sess, "./model.ckpt", global_step=i)
saver.restore(sess, path)
print(score(x_data, y_data))
