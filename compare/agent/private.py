"""Every private name of TensorFlow and Keras that the recorder needs.

tests/test_private_names.py fails when a release moves one.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import Any, Callable, Iterator

import tensorflow as tf
from tensorflow.core.protobuf import config_pb2
from tensorflow.python import tf2
from tensorflow.python.eager import context
from tensorflow.python.framework import ops, tensor_shape
from tensorflow.python.ops import control_flow_util

TF2 = not tf.__version__.startswith("1.")

# What is wrapped: the module, the class in it if any, and the attribute.
_PYTHON = "tensorflow.python."
_FUNCTIONS = _PYTHON + "eager.polymorphic_function."
HOOKS = {
    "session_run": (_PYTHON + "client.session", "BaseSession", "run"),
    "session_close": (_PYTHON + "client.session", "BaseSession", "close"),
    "session_callable": (_PYTHON + "client.session", "BaseSession", "make_callable"),
    "keras_callable": (_PYTHON + "client.session", "BaseSession", "_make_callable_from_options"),
    "graph_gradients": (_PYTHON + "ops.gradients_util", None, "_GradientsHelper"),
    "op_seed": (_PYTHON + "framework.random_seed", None, "get_seed"),
    "file_open": (_PYTHON + "lib.io.file_io", "FileIO", "__init__"),
    "new_variable": (_PYTHON + "ops.variables", "VariableMetaclass", "__call__"),
    "function_init": (_FUNCTIONS + "polymorphic_function", "Function", "__init__"),
    "function_variables": (
        _FUNCTIONS + "polymorphic_function",
        "Function",
        "_initialize_uninitialized_variables",
    ),
    "function_call": (_FUNCTIONS + "concrete_function", "ConcreteFunction", "_call_flat"),
    "function_context": (_FUNCTIONS + "function_context", None, "make_function_context"),
    "generator_draw": (_PYTHON + "ops.stateful_random_ops", "Generator", "skip"),
    "v1_apply": (_PYTHON + "training.optimizer", "Optimizer", "apply_gradients"),
    "keras_apply": ("keras.src.optimizers.base_optimizer", "BaseOptimizer", "apply"),
    "keras_draw": ("keras.src.random.seed_generator", "SeedGenerator", "next"),
    "tf_keras_apply": ("tf_keras.src.optimizers.optimizer", "_BaseOptimizer", "apply_gradients"),
    "tf_keras_old_apply": (
        "tf_keras.src.optimizers.legacy.optimizer_v2",
        "OptimizerV2",
        "apply_gradients",
    ),
}
SLICE_ASSIGN = "_strided_slice_assign"  # the method behind `variable[i].assign(...)`


@functools.lru_cache(None)
def _module(name: str) -> Any:
    return importlib.import_module(_PYTHON + name)


def hook(name: str) -> tuple[Any, str]:
    module, owner, attribute = HOOKS[name]
    imported = importlib.import_module(module)
    return (getattr(imported, owner) if owner else imported), attribute


def module_of(name: str) -> str:
    return HOOKS[name][0]


def variable_classes() -> list[type]:
    """Those of a variable made eagerly, and of one made inside a tf.function."""
    module = _module("ops.resource_variable_ops")
    return [module.ResourceVariable, module.UninitializedVariable]


def file_writers() -> list[tuple[Any, str]]:
    """The functions that hand TensorFlow's C++ a path to change."""
    file_io = _module("lib.io.file_io")
    native = file_io._pywrap_file_io if TF2 else file_io.pywrap_tensorflow
    changes = ["CreateDir", "RecursivelyCreateDir", "DeleteFile", "DeleteRecursively"]
    writers = [(native, name) for name in [*changes, "RenameFile", "CopyFile"]]
    checkpoints = _module("checkpoint.checkpoint" if TF2 else "training.tracking.util")
    writers += [(tf.compat.v1.train.Saver, "save"), (checkpoints.TrackableSaver, "save")]
    writers += [(tf.io.TFRecordWriter, "__init__"), (tf.compat.v1.summary.FileWriter, "__init__")]
    if TF2:
        writers += [(tf.summary, "create_file_writer"), (tf.io, "write_file")]
    return writers


def op_callbacks() -> Any:
    return _module("framework.op_callbacks")


def xla_update_slice(target: Any, values: Any, start: Any) -> Any:
    xla = importlib.import_module("tensorflow.compiler.tf2xla.ops.gen_xla_ops")
    return xla.xla_dynamic_update_slice(target, values, start)


def eager_mode() -> Any:
    return context.eager_mode()


def in_xla() -> bool:
    return control_flow_util.GraphOrParentsInXlaContext(ops.get_default_graph())


def in_v1_graph() -> bool:
    return not ops.executing_eagerly_outside_functions()


def is_saving() -> bool:
    """Whether functions are being traced for a SavedModel."""
    return _module("saved_model.save_context").in_save_context()


def off_tape() -> Any:
    return _module("eager.record").stop_recording()


def keep_for_graph(value: Any) -> None:
    """Keeps a Python callback alive for as long as the graph being built can be run."""
    graph = ops.get_default_graph()
    while graph is not None:
        graph._py_funcs_used_in_graph = [*getattr(graph, "_py_funcs_used_in_graph", ()), value]
        graph = getattr(graph, "outer_graph", None) if graph.building_function else None


def python_op(function: Callable[..., Any], inputs: list[Any], dtypes: list[Any]) -> Any:
    """tf.numpy_function, without the AutoGraph wrapper that doubles the cost of a call."""
    keep_for_graph(function)
    token = _module("ops.script_ops")._py_funcs.insert(function)
    made = tf.raw_ops.PyFunc(input=inputs, token=token, Tout=dtypes)
    return made[0].op if dtypes else made


def optimized_variables(keras_optimizer: Any) -> list[Any]:
    return keras_optimizer._trainable_variables


def is_closed(session: Any) -> bool:
    return session._closed


def session_callable(
    make: Callable[..., Any], session: Any, feeds: list[Any], fetches: list[Any], inline: bool
) -> Callable[..., list[Any]]:
    """A prepared Session.run, with the same errors. It returns the fetches that are tensors."""
    options = config_pb2.CallableOptions(
        feed=[tensor.name for tensor in feeds],
        fetch=[each.name for each in fetches if not isinstance(each, tf.Operation)],
        target=[each.name for each in fetches if isinstance(each, tf.Operation)],
    )
    if inline:
        options.run_options.inter_op_thread_pool = -1
    prepared = make(session, options)
    # Unlike Session.run, a callable returns a reference variable's own, changing memory.
    return lambda *values: [result.copy() for result in session._do_call(prepared, *values)]


def fetch_mapper(session: Any, fetches: Any) -> Any:
    """Flattens fetches as Session.run does: `unique_fetches()`, then `build_results(values)`."""
    with session.graph.as_default():
        return _module("client.session")._FetchMapper.for_fetch(fetches)


@contextlib.contextmanager
def modes_restored() -> Iterator[None]:
    """Gives the block a default graph of its own, and undoes its changes to global modes."""
    v1, eager = tf.compat.v1, context.context()
    toggles = [
        (tf2.enabled(), tf2.enable, tf2.disable),
        (
            v1.resource_variables_enabled(),
            v1.enable_resource_variables,
            v1.disable_resource_variables,
        ),
        (tf.Tensor._USE_EQUALITY, v1.enable_tensor_equality, v1.disable_tensor_equality),
    ]
    values = [
        (owner, name, getattr(owner, name))
        for owner, name in [
            (ops._default_graph_stack, "_global_default_graph"),
            (context, "default_execution_mode"),
            (eager._thread_local_data, "is_eager"),
            (eager, "_seed"),
            (tensor_shape, "_TENSORSHAPE_V2_OVERRIDE"),
            (control_flow_util, "ENABLE_CONTROL_FLOW_V2"),
        ]
    ]
    values.append((eager, "_rng", getattr(eager, "_rng", None)))
    # An InteractiveSession that is never closed stays on these.
    sessions = _module("framework.stack")._default_session_stack
    stacks = [(each, each.stack) for each in (ops._default_graph_stack, sessions)]
    functions_eager = tf.config.functions_run_eagerly()
    switches = list(eager.context_switches.stack)
    for each, _ in stacks:
        each.stack = []
    ops._default_graph_stack._global_default_graph = None
    tf.random.set_seed(None)  # also drops the random kernels, and so their state
    try:
        yield
    finally:
        for each, stack in stacks:
            each.stack = stack
        eager.context_switches.stack[:] = switches
        for was_on, on, off in toggles:
            with quiet():
                (on if was_on else off)()
        for owner, name, value in values:
            setattr(owner, name, value)
        tf.config.run_functions_eagerly(functions_eager)


def quiet() -> Any:
    """Silences the deprecation warnings that our own calls would cause."""
    return _module("util.deprecation").silence()
