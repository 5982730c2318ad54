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
    r"has no attribute '(contrib|estimator)'|named 'tensorflow\.(contrib|examples|estimator)": (
        "tf.contrib, tf.estimator and tensorflow.examples exist only in TensorFlow 1. Install "
        "1.15 on Python 3.7, and give that interpreter to `scripts` with --legacy-python."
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


def remedy(traceback: str, legacy: bool) -> str | None:
    known = {**_EITHER_SIDE, **(_LEGACY if legacy else _EAGER)}
    return next((fix for pattern, fix in known.items() if re.search(pattern, traceback)), None)
