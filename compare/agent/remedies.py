"""What to do about the crashes that migrations commonly meet."""

from __future__ import annotations

import re

_EITHER_SIDE = {
    r"not recognized: \{'lr'|`lr` is deprecated|keyword argument 'lr'": (
        "Keras 3 calls that argument `learning_rate`: write `SGD(learning_rate=...)`."
    ),
    "has no attribute 'minimize'": (
        "Keras 3 optimizers have no `minimize`. Take the gradients with tf.GradientTape and pass "
        "them to `optimizer.apply_gradients`."
    ),
    "`learning_rate` should be float": "Keras 3 wants a float rate: write `1.0`, not `1`.",
    "Missing parentheses in call to|'(xrange|unicode|raw_input)' is not defined"
    "|multiple exception types must be|has no attribute 'iteritems'|named '(cPickle|urllib2)'": (
        "This is Python 2. Convert it first, for instance with `2to3 -w` or `futurize`."
    ),
    "only (0-dimensional|length-1|size-1) arrays can be converted|ndim > 0 to a scalar"
    "|a real number is required, not numpy": (
        "NumPy 2 no longer turns a one-element array into a scalar. Use `value.item()` or "
        "`value[0]`, or an interpreter with an older NumPy."
    ),
    "module 'numpy' has no attribute|was removed in the NumPy 2": (
        "NumPy has removed that name. Use the one that it suggests, such as `float` for `np.float`."
    ),
    "EOFError: EOF when reading a line": (
        "The script asks for input, and has been given none. Pass the value as an argument."
    ),
    "MadeEarlier": (
        "Create the model, its variables and its optimizer inside the function, since a check "
        "calls it more than once."
    ),
    "No space left on device": "The disk is full. Free some space, or point TMPDIR elsewhere.",
}
_LEGACY = {
    "is not available with Keras 3": (
        "That needs Keras 2, which cannot be loaded beside Keras 3. Pass the program as a file."
    ),
    r"(attribute|import name) '(contrib|estimator)'"
    r"|named 'tensorflow\.(contrib|examples|estimator)": (
        "tf.contrib, tf.estimator and tensorflow.examples exist only in TensorFlow 1. Install "
        "1.15 on Python 3.7, and name that interpreter with --legacy-python."
    ),
    r"keras\.wrappers|'(HDF5Matrix|multi_gpu_model)'|named '[\w.]*keras\."
    "|Keyword argument not understood": (
        "If that is from an older Keras, install it beside TensorFlow 1.15 on Python 3.7, and name "
        "that interpreter with --legacy-python."
    ),
    "Tensor' object has no attribute 'numpy'|when eager execution is enabled": (
        "The first program has to be the TensorFlow 1 one. Are the two in the wrong order?"
    ),
}
_EAGER = {
    r"module 'tensorflow[\w.]*' has no attribute '(placeholder|Session|contrib|get_variable"
    r"|random_\w+|\w+Optimizer|global_variables_initializer)'": (
        "That name is TensorFlow 1's, and the second program has to be written for TensorFlow 2."
    ),
}
_CONFINED = {
    "Read-only file system|Permission denied|may not change this path|too large for defined data": (
        "A check never changes your files, and on this system it may be unable to redirect a write "
        "to that path. Write to a relative path, or to one from the tempfile module."
    ),
}
_KERAS_3_REFUSES = re.compile(
    r"Keras 3|[/\\]keras[/\\]src[/\\]|(module|named|from) '(tensorflow\.)?keras\b"
    r"|has no attribute '(minimize|lr|reset_states|get_updates|\w+_generator)'"
)
_IN_KERAS_2 = re.compile(r"tf_keras[./\\]")
_USE_KERAS_2 = (
    "If the rewrite is for Keras 2, set TF_USE_LEGACY_KERAS=1 and import Keras as tensorflow.keras."
)


def remedy(traceback: str, legacy: bool, confined: bool = True) -> str | None:
    """Advice for the crash, if it is a known one. `confined` is whether it ran in the sandbox."""
    known = {**_EITHER_SIDE, **(_LEGACY if legacy else _EAGER), **(_CONFINED if confined else {})}
    advice = [fix for pattern, fix in known.items() if re.search(pattern, traceback)][:1]
    if not legacy and _KERAS_3_REFUSES.search(traceback) and not _IN_KERAS_2.search(traceback):
        advice.append(_USE_KERAS_2)
    return " ".join(advice) or None
