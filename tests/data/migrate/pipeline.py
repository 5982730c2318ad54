import numpy as np
import tensorflow as tf

rows = np.random.rand(10, 3)
np.savetxt("rows.csv", rows, delimiter=",", header="a,b,c")
names = tf.train.string_input_producer(["rows.csv"], shuffle=False)
reader = tf.TextLineReader(skip_header_lines=1)
key, line = reader.read(names)
fields = tf.decode_csv(line, record_defaults=[[0.0], [0.0], [0.0]])
x_batch, y_batch = tf.train.batch([fields[0:-1], fields[-1:]], batch_size=4)

source = tf.placeholder(tf.float32, [None, 2])
iterator = tf.data.Dataset.from_tensor_slices(source).batch(5).make_initializable_iterator()
extra = iterator.get_next()

X = tf.placeholder(tf.float32, [None, 2])
Y = tf.placeholder(tf.float32, [None, 1])
W = tf.Variable(tf.random_normal([2, 1]))
cost = tf.reduce_mean(tf.square(tf.matmul(X, W) - Y))
train = tf.train.GradientDescentOptimizer(0.1).minimize(cost)
guess = tf.matmul(extra, W)

sess = tf.Session()
sess.run(tf.global_variables_initializer())
coord = tf.train.Coordinator()
threads = tf.train.start_queue_runners(sess=sess, coord=coord)
for step in range(5):
    a, b = sess.run([x_batch, y_batch])
    value, _ = sess.run([cost, train], feed_dict={X: a, Y: b})
coord.request_stop()
coord.join(threads)
sess.run(iterator.initializer, feed_dict={source: rows[:, :2]})
print(value, sess.run(guess).ravel())
