"""The source of the few helpers that a rewrite may need. Each is added only where it is used."""

SOURCES = {
    "to_numpy": """
def to_numpy(tensors):
    return tf.nest.map_structure(lambda t: t if t is None else t.numpy(), tensors)
""",
    "write_summaries": '''
def write_summaries(writer, summaries, step=0):
    """Writes {tag: value}, or a list of them, as scalars, histograms or images."""
    tags = []
    with writer.as_default(int(step)):
        for summary in summaries if isinstance(summaries, list) else [summaries]:
            for tag, value in summary.items():
                write = tf.summary.histogram if tf.rank(value) else tf.summary.scalar
                write = tf.summary.image if tag.endswith("/image") else write
                write(f"{tag}_{tags.count(tag)}" if tag in tags else tag, value)
                tags.append(tag)
''',
    "mean_where_weighted": '''
def mean_where_weighted(weighted, weights):
    """The mean over the elements whose weight is not zero, as in TF1's losses."""
    count = tf.math.count_nonzero(weights * tf.ones_like(weighted), dtype=weighted.dtype)
    return tf.math.divide_no_nan(tf.reduce_sum(weighted), count)
''',
    "restore_from_tf1": '''
def restore_from_tf1(path, variables):
    """Reads variables by name from a checkpoint that TF1's Saver wrote."""
    for name, variable in variables.items():
        variable.assign(tf.train.load_variable(path, name))
''',
    "reset_optimizer": '''
def reset_optimizer(optimizer):
    """Forgets the updates so far, and keeps the learning rate."""
    if optimizer.built:
        fresh = type(optimizer).from_config(optimizer.get_config())
        fresh.build(optimizer._trainable_variables)
        optimizer.set_weights(fresh.variables)
''',
    "reset_layer": '''
def reset_layer(layer):
    """Draws a new start. A Keras initializer would repeat its last draw, so this copies it."""
    for variable in layer.weights:
        start = getattr(layer, f"{variable.name}_initializer")
        start = start.clone() if hasattr(start, "clone") else start
        variable.assign(start(variable.shape, variable.dtype))
''',
    "printed": """
def printed(tensor, data, message):
    tf.print(message, *data)
    return tensor
""",
    "restore_rnn_from_tf1": '''
def restore_rnn_from_tf1(path, names, layer):
    """The same for cells: TF1 stacks input and state weights, and orders gates differently."""
    values, cells = (tf.train.load_variable(path, name) for name in names), [layer.cell]
    while cells:
        cell = cells.pop(0)
        if hasattr(cell, "cell") or hasattr(cell, "cells"):
            cells[:0] = cell.cells if hasattr(cell, "cells") else [cell.cell]
            continue
        rows = tf.concat([next(values), [next(values)]], 0)  # the last is the bias
        bias = 0.0
        if isinstance(cell, keras.layers.LSTMCell):
            i, c, f, o = tf.split(rows, 4, 1)
            rows, bias = tf.concat([i, f, c, o], 1), cell.bias_initializer(cell.bias.shape, None)
        elif isinstance(cell, keras.layers.GRUCell):
            r, z = tf.split(rows, 2, 1)
            rows = tf.concat([z, r, tf.concat([next(values), [next(values)]], 0)], 1)
        kernel, recurrent, last = tf.split(rows, [-1, cell.units, 1])
        cell.set_weights([kernel, recurrent, last[0] + bias])
''',
    "sequence_loss": '''
def sequence_loss(logits, targets, weights, axis=None):
    """The weighted mean of the cross-entropy at each step, as in tf.contrib."""
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits)
    return tf.reduce_sum(losses * weights, axis) / (tf.reduce_sum(weights, axis) + 1e-12)
''',
    "Normal": '''
class Normal:
    """As much of TF1's normal distribution as most programs use."""

    HALF_LOG_TWO_PI = 0.9189385332046727

    def __init__(self, loc, scale):
        self.loc, self.scale = loc + tf.zeros_like(scale), scale + tf.zeros_like(loc)

    def sample(self, shape=()):
        shape = tf.concat([tf.reshape(tf.cast(shape, tf.int32), [-1]), tf.shape(self.loc)], 0)
        return self.loc + self.scale * tf.random.normal(shape)

    def log_prob(self, x):
        squares = tf.square((x - self.loc) / self.scale)
        return -0.5 * squares - tf.math.log(self.scale) - self.HALF_LOG_TWO_PI

    def prob(self, x):
        return tf.exp(self.log_prob(x))

    def entropy(self):
        return 0.5 + self.HALF_LOG_TWO_PI + tf.math.log(self.scale)
''',
    "TensorAverages": '''
class TensorAverages(tf.Module):
    """Moving averages of tensors, from zero. TF2's own class takes only variables."""

    def __init__(self, decay):
        super().__init__()
        self.decay, self.averages = decay, []

    def apply(self, tensors):
        with tf.init_scope():
            for tensor in tensors[len(self.averages) :]:
                self.averages.append(tf.Variable(tf.zeros(tensor.shape), trainable=False))
        self.applied = [id(tensor) for tensor in tensors]
        for average, tensor in zip(self.averages, tensors):
            average.assign_sub((1 - self.decay) * (average - tensor))

    def average(self, tensor):
        return tf.identity(self.averages[self.applied.index(id(tensor))])
''',
    "SimpleRNNCell": '''
class SimpleRNNCell(keras.layers.SimpleRNNCell):
    """Starts as TF1's cell did, whose input and state weights were one Glorot matrix."""

    def build(self, shape):
        limit = (6 / (shape[-1] + 2 * self.units)) ** 0.5
        self.kernel_initializer = tf.random_uniform_initializer(-limit, limit)
        self.recurrent_initializer = self.kernel_initializer
        super().build(shape)
''',
    "LSTMCell": '''
class LSTMCell(keras.layers.LSTMCell):
    """Starts as TF1's cell did, whose input and state weights were one Glorot matrix."""

    def __init__(self, units, forget_bias=1.0, **kwargs):
        def bias(shape, dtype):  # TF1 added forget_bias at run time
            return tf.repeat([0.0, forget_bias, 0.0, 0.0], units)

        super().__init__(units, bias_initializer=bias, unit_forget_bias=False, **kwargs)

    def build(self, shape):
        limit = (6 / (shape[-1] + 5 * self.units)) ** 0.5
        self.kernel_initializer = tf.random_uniform_initializer(-limit, limit)
        self.recurrent_initializer = self.kernel_initializer
        super().build(shape)
''',
    "GRUCell": '''
class GRUCell(keras.layers.GRUCell):
    """Starts as TF1's cell did: one Glorot matrix for the gates, one for the candidate."""

    def build(self, shape):
        widths = [2 * self.units, self.units]
        limits = tf.repeat([(6 / (shape[-1] + self.units + w)) ** 0.5 for w in widths], widths)
        self.kernel_initializer = lambda shape, dtype: tf.random.uniform(shape, -limits, limits)
        self.recurrent_initializer = self.kernel_initializer
        self.bias_initializer = lambda shape, dtype: tf.repeat([1.0, 0.0], widths)
        super().build(shape)
''',
    "DropoutWrapper": '''
class DropoutWrapper(keras.layers.Layer):
    """Drops a cell's inputs and outputs with a new mask at each step. Keras keeps one mask."""

    def __init__(self, cell, input_keep_prob=1.0, output_keep_prob=1.0):
        super().__init__()
        self.cell, self.state_size, self.output_size = cell, cell.state_size, cell.output_size
        self.get_initial_state = cell.get_initial_state
        self.drop_input = lambda x: tf.nn.dropout(x, 1 - input_keep_prob)
        self.drop_output = lambda x: tf.nn.dropout(x, 1 - output_keep_prob)

    def build(self, shape):
        if not self.cell.built:
            self.cell.build(shape)

    def call(self, inputs, states):
        outputs, states = self.cell(self.drop_input(inputs), states)
        return self.drop_output(outputs), states
''',
}
