import os

import numpy as np
import tensorflow as tf

PATH = os.path.join(os.path.dirname(os.path.abspath(__file__)), "assay.csv")
table = np.loadtxt(PATH, delimiter=",", skiprows=1, dtype=np.float32)
dose, response, sigma = table.T

x, y, s = (tf.placeholder(tf.float32, [None]) for _ in range(3))
slope = tf.Variable(0.0)
intercept = tf.Variable(0.0)
chi2 = tf.reduce_mean(tf.square(slope * x + intercept - y) / tf.square(s))
step = tf.train.GradientDescentOptimizer(0.03).minimize(chi2)

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for i in range(140):
        sess.run(step, {x: dose, y: response, s: sigma})
    print(sess.run([slope, intercept]))
