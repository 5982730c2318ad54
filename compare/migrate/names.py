"""What each TensorFlow 1 name becomes in TensorFlow 2. Plain data: nothing heavy is imported.

A name that is absent here means the same in both versions. Keys are spelled `tf.x`, without
`compat.v1`. Use `lookup`, which also knows the aliases.
"""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Name:
    """One TF1 name. Values are Python source."""

    native: str | None  # the TF2 spelling; None if there is nothing to write in its place
    kind: str = "function"  # which pass of `migrate` translates it; "manual" if none does
    parameters: str = ""  # TF1's, in order. Those before a "|" keep their position in TF2.
    renamed: dict[str, str | None] = field(default_factory=dict)  # None drops the argument
    defaults: dict[str, str] = field(default_factory=dict)  # TF1's, by their TF2 keyword
    template: str | None = None  # the whole call, where renaming is not enough
    port: str | None = None  # the exact equivalent in `eager`, for where Keras differs
    trap: str = ""  # what goes wrong in a careless rewrite; for "manual", the next step


def lookup(name: str) -> Name | None:
    """The entry for a dotted name, or else for the nearest module that holds it."""
    name = canonical(name)
    while name and name not in NAMES:
        name = name.rpartition(".")[0]
    return NAMES.get(name)


def canonical(name: str) -> str:
    """The spelling that NAMES uses."""
    name = name.replace("tf.compat.v1", "tf", 1)
    for alias, usual in ALIASES.items():
        if name == alias or name.startswith(alias + "."):
            return usual + name[len(alias) :]
    return name


def _moved(module: str, names: str) -> dict[str, Name]:
    """Names that only changed module. `old:new` also changed spelling."""
    pairs = (name.partition(":") for name in names.split())
    return {f"tf.{old}": Name(f"{module}.{new or old}") for old, _, new in pairs}


def _all(names: str, entry: Name) -> dict[str, Name]:
    return {f"tf.{name}": entry for name in names.split()}


def _call(parameters: str, template: str, trap: str = "") -> Name:
    return Name(template.partition("(")[0], parameters=parameters, template=template, trap=trap)


ALIASES = {
    "tf.contrib.rnn.static_rnn": "tf.nn.static_rnn",
    "tf.contrib.rnn.static_bidirectional_rnn": "tf.nn.static_bidirectional_rnn",
    **{
        f"tf.contrib.rnn.{cell}": f"tf.nn.rnn_cell.{cell}"
        for cell in (
            *("BasicRNNCell", "BasicLSTMCell", "LSTMCell", "GRUCell"),
            *("MultiRNNCell", "DropoutWrapper", "LSTMStateTuple"),
        )
    },
    "tf.contrib.layers.flatten": "tf.layers.flatten",
    **{
        f"tf.contrib.slim.{name}": f"tf.contrib.layers.{name}"
        for name in ("conv2d", "max_pool2d", "avg_pool2d", "dropout", "batch_norm")
    },
    "tf.contrib.layers.convolution2d": "tf.contrib.layers.conv2d",
    "tf.contrib.distributions.Normal": "tf.distributions.Normal",
    "tf.contrib.framework.get_or_create_global_step": "tf.train.get_or_create_global_step",
    "tf.contrib.slim.flatten": "tf.layers.flatten",
    "tf.contrib.slim.fully_connected": "tf.contrib.layers.fully_connected",
    "tf.contrib.slim.one_hot_encoding": "tf.one_hot",
    "tf.contrib.layers.xavier_initializer_conv2d": "tf.contrib.layers.xavier_initializer",
    "tf.python.framework.ops.reset_default_graph": "tf.reset_default_graph",
    "tf.app.flags": "tf.flags",
    "tf.train.create_global_step": "tf.train.get_or_create_global_step",
    "tf.train.piecewise_constant_decay": "tf.train.piecewise_constant",
    "tf.all_variables": "tf.global_variables",
    "tf.arg_max": "tf.argmax",
    "tf.arg_min": "tf.argmin",
    "tf.math.argmax": "tf.argmax",
    "tf.random.multinomial": "tf.multinomial",
    "tf.random.set_random_seed": "tf.set_random_seed",
    "tf.initializers.global_variables": "tf.global_variables_initializer",
    "tf.initializers.variance_scaling": "tf.variance_scaling_initializer",
    **{
        f"tf.initializers.{name}": f"tf.{name}_initializer"
        for name in (
            *("zeros", "ones", "constant", "random_normal", "random_uniform"),
            *("truncated_normal", "glorot_uniform", "glorot_normal", "orthogonal"),
        )
    },
}

_AXIS: dict[str, str | None] = {
    "reduction_indices": "axis",
    "keep_dims": "keepdims",
    "dim": "axis",
    "dimension": "axis",
    "squeeze_dims": "axis",
}
_SAME_BUT_FOR_AXIS = (
    "reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_all reduce_any "
    "reduce_logsumexp math.reduce_sum math.reduce_mean norm expand_dims squeeze nn.softmax "
    "nn.log_softmax nn.l2_normalize"
)

_OPERATIONS = {
    **_moved(
        "tf.math",
        "log log1p ceil rsqrt reciprocal squared_difference erf erfc lgamma digamma expm1 is_nan "
        "is_inf is_finite cumprod mod floormod floordiv floor_div:floordiv log_sigmoid rint real "
        "imag conj angle confusion_matrix accumulate_n segment_sum segment_mean segment_max "
        "segment_min segment_prod unsorted_segment_sum unsorted_segment_mean unsorted_segment_max "
        "logical_xor invert_permutation bincount div_no_nan:divide_no_nan",
    ),
    **_moved(
        "tf.linalg",
        "matrix_inverse:inv matrix_determinant:det matrix_solve:solve matrix_solve_ls:lstsq "
        "matrix_transpose matrix_diag:diag matrix_diag_part:diag_part matrix_band_part:band_part "
        "matrix_triangular_solve:triangular_solve matrix_set_diag:set_diag cholesky cholesky_solve "
        "diag:tensor_diag diag_part:tensor_diag_part trace svd qr self_adjoint_eig:eigh cross "
        "global_norm",
    ),
    **_moved(
        "tf.random",
        "random_normal:normal random_uniform:uniform truncated_normal random_shuffle:shuffle "
        "random_gamma:gamma set_random_seed:set_seed",
    ),
    **_moved(
        "tf.io",
        "read_file write_file decode_raw FixedLenFeature VarLenFeature parse_single_example "
        "python_io.TFRecordWriter:TFRecordWriter gfile.GFile gfile.Open:gfile.GFile "
        "gfile.FastGFile:gfile.GFile gfile.Exists:gfile.exists gfile.MakeDirs:gfile.makedirs "
        "gfile.MkDir:gfile.mkdir gfile.Glob:gfile.glob gfile.DeleteRecursively:gfile.rmtree",
    ),
    **_moved("tf", "lin_space:linspace VERSION:__version__"),
    **_moved("tf.queue", "FIFOQueue PaddingFIFOQueue RandomShuffleQueue"),
    **_moved("tf.debugging", "check_numerics"),
    **_moved("tf.image", "random_crop"),
    **_moved("tf.sparse", "sparse_tensor_dense_matmul:sparse_dense_matmul"),
    **{f"tf.{name}": Name(f"tf.{name}", renamed=_AXIS) for name in _SAME_BUT_FOR_AXIS.split()},
    **{
        f"tf.{name}": Name(f"tf.{name}", parameters="input axis | name", renamed=_AXIS)
        for name in ("argmax", "argmin")
    },
    **{
        f"tf.to_{name}": _call("x name", f"tf.cast({{x}}, tf.{dtype})")
        for name, dtype in [
            *[("float", "float32"), ("double", "float64")],
            *[("int32", "int32"), ("int64", "int64")],
        ]
    },
    "tf.count_nonzero": Name("tf.math.count_nonzero", renamed=_AXIS),
    "tf.nn.moments": Name("tf.nn.moments", parameters="x axes shift | name", renamed=_AXIS),
    "tf.div": Name("tf.divide", trap="On integers it rounds down, and `tf.divide` does not."),
    "tf.where": Name(
        "tf.where",
        parameters="condition x y | name",
        trap="TF1 matches a vector condition with the rows, and TF2 with the last axis.",
    ),
    "tf.cond": Name("tf.cond", renamed={"fn1": "true_fn", "fn2": "false_fn", "strict": None}),
    "tf.case": Name("tf.case"),
    "tf.multinomial": Name(
        "tf.random.categorical",
        parameters="logits num_samples | seed name output_dtype",
        renamed={"output_dtype": "dtype"},
    ),
    "tf.Print": _call('input_ data message=""', "printed({input_}, {data}, {message})"),
    "tf.setdiff1d": _call("x y", "tf.raw_ops.ListDiff(x={x}, y={y})"),
    "tf.py_func": Name("tf.numpy_function"),
    "tf.decode_csv": Name("tf.io.decode_csv"),
    "tf.zeros_like": Name("tf.zeros_like", renamed={"tensor": "input", "optimize": None}),
    "tf.ones_like": Name("tf.ones_like", renamed={"tensor": "input", "optimize": None}),
    "tf.constant": Name("tf.constant", renamed={"verify_shape": None}),
    "tf.assign": _call("ref value validate_shape use_locking name", "{ref}.assign({value})"),
    "tf.assign_add": _call("ref value use_locking name", "{ref}.assign_add({value})"),
    "tf.assign_sub": _call("ref value use_locking name", "{ref}.assign_sub({value})"),
    **{
        f"tf.scatter_{verb}": _call(
            "ref indices updates use_locking name",
            f"{{ref}}.scatter_{verb}(tf.IndexedSlices({{updates}}, {{indices}}))",
        )
        for verb in ("update", "add", "sub")
    },
    "tf.train.checkpoint_exists": _call(
        "checkpoint_prefix", 'tf.io.gfile.exists({checkpoint_prefix} + ".index")'
    ),
    "tf.train.global_step": _call("global_step_tensor", "int({global_step_tensor})"),
    "tf.nn.xw_plus_b": _call("x weights biases name", "tf.matmul({x}, {weights}) + {biases}"),
    "tf.nn.relu_layer": _call(
        "x weights biases name", "tf.nn.relu(tf.matmul({x}, {weights}) + {biases})"
    ),
    "tf.nn.dropout": Name(
        "tf.nn.dropout",
        parameters="x | keep_prob noise_shape seed name rate",
        trap="TF1's second argument is the share to keep, and TF2's the share to drop.",
    ),
    **{
        f"tf.nn.{name}": Name(
            f"tf.nn.{name}",
            parameters="input filter strides padding | use_cudnn_on_gpu data_format",
            renamed={"filter": "filters", "value": "input", "use_cudnn_on_gpu": None},
        )
        for name in ("conv1d", "conv2d")
    },
    "tf.nn.conv2d_transpose": Name(
        "tf.nn.conv2d_transpose", renamed={"value": "input", "filter": "filters"}
    ),
    "tf.nn.max_pool": Name("tf.nn.max_pool", renamed={"value": "input"}),
    "tf.nn.avg_pool": Name("tf.nn.avg_pool", renamed={"value": "input"}),
    "tf.nn.in_top_k": _call(
        "predictions targets k name",
        "tf.math.in_top_k({targets}, {predictions}, {k})",
        trap="TF2 takes the targets first.",
    ),
    "tf.nn.embedding_lookup": Name(
        "tf.nn.embedding_lookup", renamed={"partition_strategy": None, "validate_indices": None}
    ),
    "tf.nn.nce_loss": Name("tf.nn.nce_loss", renamed={"partition_strategy": None}),
    "tf.nn.softmax_cross_entropy_with_logits": Name(
        "tf.nn.softmax_cross_entropy_with_logits",
        renamed=_AXIS,
        trap="TF1 stops the gradient at the labels, and TF2 does not.",
    ),
    "tf.nn.softmax_cross_entropy_with_logits_v2": Name(
        "tf.nn.softmax_cross_entropy_with_logits", renamed=_AXIS
    ),
    "tf.nn.weighted_cross_entropy_with_logits": Name(
        "tf.nn.weighted_cross_entropy_with_logits", renamed={"targets": "labels"}
    ),
    "tf.nn.rnn_cell.LSTMStateTuple": _call(
        "c h", "({c}, {h})", trap="TF1's state is (c, h), and Keras's is [h, c]."
    ),
    **_all(
        "image.resize_images image.resize_bilinear image.resize_nearest_neighbor",
        Name(
            "tf.image.resize",
            "resize",
            "images size method align_corners name",
            trap="TF1 samples at the corners of pixels, and TF2 at their centres.",
        ),
    ),
    "tf.contrib.layers.dropout": _call(
        "inputs keep_prob=0.5 noise_shape is_training=True",
        "tf.nn.dropout({inputs}, rate=(1 - {keep_prob}) * tf.cast({is_training}, tf.float32))",
    ),
    "tf.contrib.seq2seq.sequence_loss": _call(
        "logits targets weights", "sequence_loss({logits}, {targets}, {weights})"
    ),
    "tf.contrib.legacy_seq2seq.sequence_loss_by_example": _call(
        "logits targets weights", "sequence_loss({logits}, {targets}, {weights}, axis=0)"
    ),
    "tf.distributions.Normal": _call("loc scale", "Normal({loc}, {scale})"),
    "tf.image.resize_image_with_crop_or_pad": Name("tf.image.resize_with_crop_or_pad"),
}

_MEAN_OF_ALL = "TF1 averages over every element; with weights, over those whose weight is not 0."
_LOSSES = {
    f"tf.losses.{name}": Name(
        f"keras.losses.{keras}",
        "loss",
        f"{parameters} scope loss_collection reduction",
        template=template,  # of each element's loss
        trap=trap or _MEAN_OF_ALL,
    )
    for name, keras, parameters, template, trap in [
        (
            *("mean_squared_error", "MeanSquaredError", "labels predictions weights"),
            *("tf.square({predictions} - {labels})", ""),
        ),
        (
            *("absolute_difference", "MeanAbsoluteError", "labels predictions weights"),
            *("tf.abs({predictions} - {labels})", ""),
        ),
        (
            *("huber_loss", "Huber", "labels predictions weights delta=1.0"),
            *("keras.losses.huber({labels}[..., None], {predictions}[..., None], {delta})", ""),
        ),
        (
            *("log_loss", "BinaryCrossentropy", "labels predictions weights epsilon=1e-7"),
            "-{labels} * tf.math.log({predictions} + {epsilon})"
            " - (1 - {labels}) * tf.math.log(1 - {predictions} + {epsilon})",
            "TF1 adds epsilon inside the logarithm, and Keras clips.",
        ),
        (
            *("hinge_loss", "Hinge", "labels logits weights"),
            *("tf.nn.relu(1 - (2 * {labels} - 1) * {logits})", ""),
        ),
        (
            *("sigmoid_cross_entropy", "BinaryCrossentropy", "multi_class_labels logits weights"),
            "tf.nn.sigmoid_cross_entropy_with_logits({multi_class_labels}, {logits})",
            "TF1 takes logits, and Keras probabilities unless from_logits=True.",
        ),
        (
            *("softmax_cross_entropy", "CategoricalCrossentropy", "onehot_labels logits weights"),
            "tf.nn.softmax_cross_entropy_with_logits({onehot_labels}, {logits})",
            "TF1 takes logits, and Keras probabilities unless from_logits=True.",
        ),
        (
            "sparse_softmax_cross_entropy",
            *("SparseCategoricalCrossentropy", "labels logits weights"),
            "tf.nn.sparse_softmax_cross_entropy_with_logits({labels}, {logits})",
            "TF1 takes logits, and Keras probabilities unless from_logits=True.",
        ),
    ]
}

_NO_DTYPE: dict[str, str | None] = {"dtype": None, "verify_shape": None}
_NARROWER = "TF1's standard deviation is 1 by default, and TF2's is 0.05."
_INITIALIZERS = {
    "tf.zeros_initializer": Name("tf.zeros_initializer", "initializer", "| dtype", _NO_DTYPE),
    "tf.ones_initializer": Name("tf.ones_initializer", "initializer", "| dtype", _NO_DTYPE),
    "tf.constant_initializer": Name(
        "tf.constant_initializer", "initializer", "value | dtype", _NO_DTYPE
    ),
    "tf.random_normal_initializer": Name(
        *("tf.random_normal_initializer", "initializer", "mean stddev seed | dtype", _NO_DTYPE),
        defaults={"stddev": "1.0"},
        trap=_NARROWER,
    ),
    "tf.truncated_normal_initializer": Name(
        "keras.initializers.TruncatedNormal",
        *("initializer", "mean stddev seed | dtype", _NO_DTYPE),
        defaults={"stddev": "1.0"},
        trap=_NARROWER,
    ),
    "tf.random_uniform_initializer": Name(
        *("tf.random_uniform_initializer", "initializer", "minval maxval seed | dtype", _NO_DTYPE),
        defaults={"minval": "0.0", "maxval": "1.0"},
        trap="TF1 draws from 0 to 1 by default, and TF2 from -0.05 to 0.05.",
    ),
    **{
        f"tf.{old}_initializer": Name(f"keras.initializers.{new}", "initializer", given, _NO_DTYPE)
        for old, new, given in [
            ("glorot_uniform", "GlorotUniform", "seed | dtype"),
            ("glorot_normal", "GlorotNormal", "seed | dtype"),
            ("orthogonal", "Orthogonal", "gain seed | dtype"),
            ("variance_scaling", "VarianceScaling", "scale mode distribution seed | dtype"),
        ]
    },
    "tf.initializers.he_normal": Name("keras.initializers.HeNormal", "initializer"),
    "tf.initializers.he_uniform": Name("keras.initializers.HeUniform", "initializer"),
    "tf.contrib.layers.xavier_initializer": Name(
        "keras.initializers.GlorotUniform", "initializer", "| uniform seed dtype", _NO_DTYPE
    ),
    "tf.contrib.layers.variance_scaling_initializer": Name(
        *("keras.initializers.VarianceScaling", "initializer", "| factor mode uniform seed dtype"),
        renamed={"factor": "scale", **_NO_DTYPE},
        defaults={"scale": "2.0"},
    ),
    "tf.contrib.layers.l2_regularizer": _call(
        "scale scope",
        "keras.regularizers.L2({scale} / 2)",
        trap="TF1 halves the sum of squares, and Keras does not.",
    ),
    "tf.contrib.layers.l1_regularizer": _call("scale scope", "keras.regularizers.L1({scale})"),
}

_WEIGHTED = "activation use_bias kernel_initializer bias_initializer kernel_regularizer"
_CONVOLUTION = f"inputs filters kernel_size | strides padding data_format dilation_rate {_WEIGHTED}"
_POOLING = "inputs pool_size strides | padding data_format name"
_RELU = "Its activation is ReLU by default, and Keras's is none."
_CONTRIB: dict[str, str | None] = {
    "activation_fn": "activation",
    "weights_initializer": "kernel_initializer",
    "weights_regularizer": "kernel_regularizer",
    "biases_initializer": "bias_initializer",
    "stride": "strides",
    "scope": "name",
}
_LAYERS = {
    "tf.layers.dense": Name("keras.layers.Dense", "layer", f"inputs units | {_WEIGHTED}"),
    **{
        f"tf.layers.conv{n}d": Name(f"keras.layers.Conv{n}D", "layer", _CONVOLUTION)
        for n in (1, 2, 3)
    },
    "tf.layers.conv2d_transpose": Name(
        "keras.layers.Conv2DTranspose", "layer", _CONVOLUTION.replace(" dilation_rate", "")
    ),
    **{
        f"tf.layers.{old}_pooling{n}d": Name(f"keras.layers.{new}Pooling{n}D", "layer", _POOLING)
        for old, new in [("max", "Max"), ("average", "Average")]
        for n in (1, 2, 3)
    },
    **{
        f"tf.layers.{name}": Name(f"keras.layers.{name}")
        for name in ("Dense", "Conv1D", "Conv2D", "MaxPooling2D", "Flatten", "Dropout")
    },
    "tf.layers.flatten": Name("keras.layers.Flatten", "layer", "inputs | name data_format"),
    "tf.layers.dropout": Name(
        *("keras.layers.Dropout", "layer", "inputs rate | noise_shape seed training name"),
        defaults={"rate": "0.5"},
        trap="It does nothing unless it is given training=True.",
    ),
    "tf.layers.batch_normalization": Name(
        "keras.layers.BatchNormalization",
        "layer",
        "inputs | axis momentum epsilon center scale",
        {"fused": None},
        port="eager.layers.FusedBatchNormalization",
        trap="TF1 moves the statistics only when UPDATE_OPS are run. On 4-D input it averages the "
        "unbiased variance, and Keras the biased one.",
    ),
    "tf.contrib.layers.fully_connected": Name(
        *("keras.layers.Dense", "layer", "inputs num_outputs | activation_fn"),
        renamed={**_CONTRIB, "num_outputs": "units"},
        defaults={"activation": '"relu"'},
        trap=_RELU,
    ),
    "tf.contrib.layers.conv2d": Name(
        *("keras.layers.Conv2D", "layer", "inputs num_outputs kernel_size | stride padding"),
        renamed={**_CONTRIB, "num_outputs": "filters"},
        defaults={"padding": '"same"', "activation": '"relu"'},
        trap=_RELU,
    ),
    **{
        f"tf.contrib.layers.{old}_pool2d": Name(
            *(f"keras.layers.{new}Pooling2D", "layer", "inputs kernel_size | stride padding"),
            renamed={**_CONTRIB, "kernel_size": "pool_size"},
            defaults={"strides": "2"},
        )
        for old, new in [("max", "Max"), ("avg", "Average")]
    },
    "tf.contrib.layers.batch_norm": Name(
        *("keras.layers.BatchNormalization", "layer", "inputs | decay center scale epsilon"),
        renamed={"decay": "momentum", "scope": "name", "updates_collections": None, "fused": None},
        defaults={"momentum": "0.999", "scale": "False"},
        port="eager.layers.FusedBatchNormalization",
        trap="It learns no scale by default, and its averages move more slowly than Keras's.",
    ),
    "tf.get_variable": Name(
        *("tf.Variable", "variable", "name shape dtype initializer regularizer trainable"),
        defaults={"initializer": "keras.initializers.GlorotUniform()"},
        trap="With no initializer it draws from Glorot's uniform distribution, for a bias too.",
    ),
    "tf.Variable": Name("tf.Variable", renamed={"collections": None, "use_resource": None}),
    **{
        f"tf.metrics.{old}": Name(
            *(f"keras.metrics.{new}", "metric", "labels predictions weights"),
            trap="It averages over every batch since its variables were initialized.",
        )
        for old, new in [
            *[("accuracy", "Accuracy"), ("precision", "Precision"), ("recall", "Recall")],
            ("mean_squared_error", "MeanSquaredError"),
            ("mean_absolute_error", "MeanAbsoluteError"),
        ]
    },
}

_JOINT = (
    "TF1 draws input and state weights as one Glorot matrix; Keras's state ones are orthogonal."
)
_CELL: dict[str, str | None] = {
    "num_units": "units",
    "state_is_tuple": None,
    "reuse": None,
    "name": None,
}
_STATE_ORDER = "TF1's LSTM state is (c, h), and Keras's is [h, c]."
_RECURRENT = {
    "tf.nn.rnn_cell.BasicRNNCell": Name(
        "keras.layers.SimpleRNNCell", "cell", "num_units | activation reuse", _CELL, trap=_JOINT
    ),
    **{
        f"tf.nn.rnn_cell.{name}": Name(
            *("keras.layers.LSTMCell", "cell", f"num_units | {rest}", _CELL),
            trap=f"TF1 adds forget_bias at run time, and orders the gates i, c, f, o. {_JOINT}",
        )
        for name, rest in [
            ("BasicLSTMCell", "forget_bias state_is_tuple activation reuse"),
            ("LSTMCell", "use_peepholes cell_clip initializer"),
        ]
    },
    "tf.nn.rnn_cell.GRUCell": Name(
        *("keras.layers.GRUCell", "cell", "num_units | activation reuse", _CELL),
        defaults={"reset_after": "False"},
        trap="TF1 resets before the product, and starts its gate biases at 1 where Keras has 0.",
    ),
    "tf.nn.rnn_cell.MultiRNNCell": Name(
        "keras.layers.StackedRNNCells", parameters="cells | state_is_tuple", renamed=_CELL
    ),
    "tf.nn.rnn_cell.DropoutWrapper": Name(
        *(None, "cell", "cell input_keep_prob output_keep_prob"),
        trap="It draws a new mask at each time step, and a Keras cell's `dropout` keeps one.",
    ),
    **{
        f"tf.nn.{name}": Name("keras.layers.RNN", "rnn", parameters, trap=_STATE_ORDER)
        for name, parameters in [
            ("dynamic_rnn", "cell inputs sequence_length initial_state dtype"),
            ("static_rnn", "cell inputs initial_state dtype sequence_length scope"),
            (
                "bidirectional_dynamic_rnn",
                "cell_fw cell_bw inputs sequence_length initial_state_fw initial_state_bw dtype",
            ),
            (
                "static_bidirectional_rnn",
                "cell_fw cell_bw inputs initial_state_fw initial_state_bw dtype sequence_length",
            ),
        ]
    },
}


def _optimizer(
    name: str, native: str | None, parameters: str, trap: str = "", **defaults: str
) -> dict[str, Name]:
    renamed = {"beta1": "beta_1", "beta2": "beta_2", "use_nesterov": "nesterov"}
    entry = Name(
        native and f"keras.optimizers.{native}",
        "optimizer",
        f"learning_rate | {parameters}",
        {**renamed, "use_locking": None, "name": None},
        defaults,
        port=f"eager.optimizers.{name}Optimizer",
        trap=trap,
    )
    return {f"tf.train.{name}Optimizer": entry}


def _schedule(native: str, parameters: str, **renamed: str) -> Name:
    return Name(
        f"keras.optimizers.schedules.{native}",
        "schedule",
        parameters,
        {"learning_rate": "initial_learning_rate", "name": None, **renamed},
        trap="TF1 follows global_step, which stands still unless `minimize` is given it.",
    )


_DECAY = "learning_rate global_step decay_steps decay_rate | staircase name"
_TRAINING = {
    **_optimizer("GradientDescent", "SGD", "use_locking name"),
    **_optimizer(
        *("Momentum", "SGD", "momentum use_locking name use_nesterov"),
        "TF1 applies a new rate to the whole velocity, and moves only the rows of a sparse "
        "gradient.",
    ),
    **_optimizer(
        *("Adam", "Adam", "beta1 beta2 epsilon use_locking name"),
        "TF1's epsilon is 1e-8 and Keras's 1e-7. TF1 sums the repeated rows of a sparse gradient "
        "before it squares them.",
        epsilon="1e-8",
    ),
    **_optimizer(
        *("Adagrad", "Adagrad", "initial_accumulator_value use_locking name"),
        "TF1 has no epsilon, and sums the repeated rows of a sparse gradient first.",
        epsilon="0.0",
    ),
    **_optimizer(
        *("Adadelta", "Adadelta", "rho epsilon use_locking name"),
        "TF1's epsilon is 1e-8 and Keras's 1e-7, and it sets the size of the first steps.",
        epsilon="1e-8",
    ),
    **_optimizer(
        *("RMSProp", None, "decay momentum epsilon use_locking centered name"),
        "TF1's mean square starts at 1, and Keras's at 0.",
    ),
    **_optimizer(
        *("Ftrl", None, "learning_rate_power initial_accumulator_value"),
        "Keras's Ftrl treats sparse gradients and shrinkage differently.",
    ),
    "tf.train.exponential_decay": _schedule("ExponentialDecay", _DECAY),
    "tf.train.inverse_time_decay": _schedule("InverseTimeDecay", _DECAY),
    "tf.train.polynomial_decay": _schedule(
        "PolynomialDecay", "learning_rate global_step decay_steps | end_learning_rate power cycle"
    ),
    "tf.train.cosine_decay": _schedule(
        "CosineDecay", "learning_rate global_step decay_steps | alpha"
    ),
    "tf.train.piecewise_constant": _schedule(
        "PiecewiseConstantDecay", "x boundaries values | name"
    ),
    "tf.train.get_or_create_global_step": Name("tf.Variable", "step"),
    "tf.train.get_global_step": Name("tf.Variable", "step"),
    "tf.train.ExponentialMovingAverage": Name("tf.train.ExponentialMovingAverage"),
    "tf.gradients": Name("tf.GradientTape", "gradients", "ys xs"),
    "tf.train.Saver": Name(
        *("tf.train.Checkpoint", "saver", "var_list"),
        trap="Saver finds variables by name, and saves the optimizer's too unless given a list.",
    ),
}

_GRAPH = {
    "tf.placeholder": Name(
        *("tf.TensorSpec", "placeholder", "dtype shape name"),
        trap="A feed is cast to the placeholder's dtype, and a function's argument is not.",
    ),
    "tf.sparse_placeholder": Name("tf.SparseTensorSpec", "placeholder", "dtype shape"),
    "tf.SparseTensorValue": Name("tf.SparseTensor"),
    "tf.placeholder_with_default": Name("tf.TensorSpec", "placeholder", "input shape name"),
    **_all(
        "Session InteractiveSession train.MonitoredTrainingSession train.MonitoredSession "
        "get_default_session ConfigProto GPUOptions RunOptions RunMetadata Graph "
        "get_default_graph reset_default_graph disable_v2_behavior disable_eager_execution "
        "enable_eager_execution disable_resource_variables logging.set_verbosity "
        "train.Coordinator train.start_queue_runners train.write_graph get_variable_scope",
        Name(None, "session"),
    ),
    **_all(
        "global_variables_initializer initialize_all_variables local_variables_initializer "
        "initialize_local_variables variables_initializer initialize_variables tables_initializer",
        Name(None, "initialization", trap="Running it again draws a new start."),
    ),
    **_all("name_scope device", Name(None, "scope")),
    "tf.variable_scope": Name(
        *("tf.Module", "scope", "name_or_scope default_name values initializer regularizer"),
        trap="`reuse` shares variables by name. In TF2, call the same layer object again.",
    ),
    "tf.control_dependencies": Name(None, "scope"),
    **_all(
        "trainable_variables global_variables get_collection get_collection_ref add_to_collection "
        "losses.get_total_loss losses.get_regularization_loss losses.get_regularization_losses "
        "losses.add_loss GraphKeys summary.merge_all",
        Name(None, "collection", trap="TF2 has no collections: keep the objects in a list."),
    ),
    **{
        f"tf.summary.{name}": Name(f"tf.summary.{name}", "summary", f"name {value}")
        for name, value in [("scalar", "tensor"), ("histogram", "values"), ("image", "tensor")]
    },
    "tf.Summary": _call("value", "{value}"),
    "tf.Summary.Value": _call("tag simple_value", "{{{tag}: {simple_value}}}"),
    "tf.summary.merge": Name(None, "summary", "inputs"),
    "tf.summary.FileWriter": _call("logdir graph", "tf.summary.create_file_writer({logdir})"),
    **_all(
        "data.make_one_shot_iterator data.make_initializable_iterator data.Iterator.from_structure",
        Name("iter", "iterator"),
    ),
    **{
        f"tf.{name}": Name("tf.data.Dataset", "queue", parameters)
        for name, parameters in [
            ("train.slice_input_producer", "tensor_list num_epochs shuffle seed"),
            ("train.string_input_producer", "string_tensor num_epochs shuffle seed"),
            ("train.batch", "tensors batch_size num_threads capacity"),
            ("train.shuffle_batch", "tensors batch_size capacity min_after_dequeue"),
        ]
    },
    **{
        f"tf.{name}Reader": Name(f"tf.data.{name}Dataset", "queue", parameters)
        for name, parameters in [
            ("TextLine", "skip_header_lines"),
            ("TFRecord", "name"),
            ("FixedLengthRecord", "record_bytes"),
        ]
    },
    "tf.flags": Name("flags", "module"),
    "tf.logging": Name("logging", "module"),
    "tf.app.run": _call("main=main argv", "app.run({main})"),
    "tf.keras": Name("keras", "module"),
}

_MANUAL = {
    f"tf.{name}": Name(None, "manual", trap=step)
    for name, step in {
        "contrib": "TensorFlow 2 has no tf.contrib. Write this with tf.layers or tf.nn first.",
        "metrics": "Use a class from keras.metrics, and call it on each batch.",
        "estimator": "Estimators are gone. Write the model in Keras, and train it with `fit`.",
        "feature_column": "Feature columns are gone. Use Keras's preprocessing layers.",
        "examples": "The tutorial loaders are gone. Load the data with NumPy or keras.datasets.",
        "distributions": "Use TensorFlow Probability, or write the density with tf.math.",
        "train.import_meta_graph": "An imported graph has no source. Build the model in code.",
        "import_graph_def": "An imported graph has no source. Build the model in the script.",
        "train.Supervisor": "Use a plain tf.Session and tf.train.Saver first.",
        "saved_model": "Export the rewrite's functions with tf.saved_model.save.",
        "python": "This is TensorFlow's private code. Use its public name.",
    }.items()
}

NAMES: dict[str, Name] = {
    **_OPERATIONS,
    **_LOSSES,
    **_INITIALIZERS,
    **_LAYERS,
    **_RECURRENT,
    **_TRAINING,
    **_GRAPH,
    **_MANUAL,
}

# Keras's own classes, by their last name: what changed between TF 1.15's Keras and Keras 3.
_HARD_SIGMOID = {"recurrent_activation": "lambda x: tf.clip_by_value(0.2 * x + 0.5, 0.0, 1.0)"}
_GATES = "TF1's gates used a hard sigmoid of slope 0.2, and Keras 3's use the sigmoid."
KERAS: dict[str, Name] = {
    **{
        name: Name(f"keras.optimizers.{name}", renamed={"lr": "learning_rate"})
        for name in ("SGD", "Adam", "RMSprop", "Adagrad", "Adadelta", "Adamax", "Nadam")
    },
    "LSTM": Name("keras.layers.LSTM", defaults=_HARD_SIGMOID, trap=_GATES),
    "GRU": Name(
        "keras.layers.GRU", defaults={**_HARD_SIGMOID, "reset_after": "False"}, trap=_GATES
    ),
}

# What went from NumPy after TF 1.15, whose interpreter may well have run the original.
NUMPY = {
    **{f"np.{name}": name for name in ("float", "int", "object", "str", "complex")},
    **{"np.Inf": "np.inf", "np.infty": "np.inf", "np.NaN": "np.nan", "np.product": "np.prod"},
    **{"np.float_": "np.float64", "np.mat": "np.asmatrix"},
}
