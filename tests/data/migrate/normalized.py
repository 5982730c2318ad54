import numpy as np
import tensorflow as tf


def network(images, training):
    with tf.variable_scope("network", reuse=tf.AUTO_REUSE):
        h = tf.layers.conv2d(images, 2, 2, use_bias=False, name="conv")
        h = tf.layers.batch_normalization(h, training=training, momentum=0.9, name="norm")
        return tf.layers.dense(tf.layers.flatten(tf.nn.softplus(h)), 2, name="out")


images = np.random.rand(8, 3, 3, 1).astype("float32")
labels = np.random.randint(0, 2, 8)
batches = tf.data.Dataset.from_tensor_slices((images, labels)).batch(4)
iterator = batches.make_initializable_iterator()
x, y = iterator.get_next()
loss = tf.losses.sparse_softmax_cross_entropy(y, network(x, True))
test_logits = network(tf.constant(images), False)
with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
    train_op = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
saver = tf.train.Saver()

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for epoch in range(3):
        sess.run(iterator.initializer)
        try:
            while True:
                sess.run(train_op)
        except tf.errors.OutOfRangeError:
            if epoch == 0:
                path = saver.save(sess, "./early.ckpt")
    saver.restore(sess, path)
    print(sess.run(test_logits))
