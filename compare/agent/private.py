"""Every private name of TensorFlow and Keras that the agent needs.

tests/test_private_names.py fails when a release moves one.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from typing import Any, Callable, Iterator

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2
from tensorflow.python import tf2
from tensorflow.python.eager import context
from tensorflow.python.framework import ops, tensor_shape
from tensorflow.python.ops import control_flow_util

from .patches import Patches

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
    "new_variable": (_PYTHON + "ops.variables", "VariableMetaclass", "__call__"),
    "new_operation": (_PYTHON + "framework.ops", "Graph", "_create_op_helper"),
    "eager_fast_path": (_PYTHON + "pywrap_tfe", None, "TFE_Py_FastPathExecute"),
    "eager_execute": (_PYTHON + "pywrap_tfe", None, "TFE_Py_Execute"),
    "function": (_FUNCTIONS + "polymorphic_function", "Function", "__call__"),
    "function_call": (_FUNCTIONS + "concrete_function", "ConcreteFunction", "_call_flat"),
    "function_context": (_FUNCTIONS + "function_context", None, "make_function_context"),
    "dropout": (_PYTHON + "ops.nn_ops", None, "_dropout" if TF2 else "dropout_v2"),
    "dataset_shuffle": (_PYTHON + "data.ops.dataset_ops", "DatasetV2", "shuffle"),
    "shuffle_batch": (_PYTHON + "training.input", None, "_shuffle_batch"),
    "shuffling_queue": (_PYTHON + "ops.data_flow_ops", None, "RandomShuffleQueue"),
    "v1_apply": (_PYTHON + "training.optimizer", "Optimizer", "apply_gradients"),
    "v1_sparse_adam": (_PYTHON + "training.adam", "AdamOptimizer", "_apply_sparse_shared"),
    "keras_apply": ("keras.src.optimizers.base_optimizer", "BaseOptimizer", "apply"),
    "tf_keras_apply": ("tf_keras.src.optimizers.optimizer", "_BaseOptimizer", "apply_gradients"),
    "tf_keras_old_apply": (
        "tf_keras.src.optimizers.legacy.optimizer_v2",
        "OptimizerV2",
        "apply_gradients",
    ),
    "tf1_keras_apply": (
        _PYTHON + "keras.optimizer_v2.optimizer_v2",
        "OptimizerV2",
        "apply_gradients",
    ),
    "keras_layer": ("keras.src.layers.layer", "Layer", "__init__"),
    "tf_keras_layer": ("tf_keras.src.engine.base_layer", "Layer", "__init__"),
    "tf_keras_v1_layer": ("tf_keras.src.engine.base_layer_v1", "Layer", "__init__"),
    "tf1_layer": (_PYTHON + "keras.engine.base_layer", "Layer", "__init__"),
}
_DATASETS = ("tensorflow.python.data.", "tensorflow_core.python.data.")
_CPU = "/job:localhost/replica:0/task:0/device:CPU:0"  # naming it saves looking it up
_OPAQUE = (tf.resource.as_datatype_enum, tf.variant.as_datatype_enum)
_SQUARED_GRADIENTS = ("_velocities", "_accumulators", "_accumulated_grads")  # of Keras optimizers
_SQUARED_GRADIENT_SLOTS = ("v", "ms", "accum", "rms", "accumulator")  # of TF1's, and of our ports


@functools.lru_cache(None)
def _module(name: str) -> Any:
    return importlib.import_module(_PYTHON + name)


def hook(name: str) -> tuple[Any, str]:
    module, owner, attribute = HOOKS[name]
    imported = importlib.import_module(module)
    return (getattr(imported, owner) if owner else imported), attribute


def wrap_when_imported(patches: Patches, name: str, around: Callable[..., Any]) -> None:
    patches.when_imported(HOOKS[name][0], lambda _: patches.wrap(*hook(name), around))


def generated_ops(name: str) -> Any:
    """The module through which TensorFlow's Python makes a family of operations."""
    return _module(f"ops.gen_{name}")


def serial(op: Any) -> int:
    """Rises in the order in which a graph's operations were made."""
    return op._id


def adam_settings(optimizer: Any) -> dict[str, Any]:
    """The tensors that hold the settings of TF1's Adam, once it has begun to apply gradients."""
    return {name: getattr(optimizer, f"_{name}_t") for name in ("lr", "beta1", "beta2", "epsilon")}


def is_write_result(variable_class: type) -> bool:
    """An assignment returns a new object, for the same variable."""
    return variable_class.__name__ == "_UnreadVariable"


def is_fetchable(tensor: Any) -> bool:
    """What lies inside a TF1 loop or branch is not."""
    op = tensor.op
    return op.graph.is_fetchable(op) and op._control_flow_context is None


def is_stateful(op: Any) -> bool:
    return op._is_stateful


@functools.lru_cache(None)
def list_inputs(kind: str) -> tuple[bool, ...]:
    """For each input of an operation, whether it is a list of tensors."""
    inputs = _module("framework.op_def_registry").get(kind).input_arg
    return tuple(bool(each.number_attr or each.type_list_attr) for each in inputs)


def size(tensor: Any) -> int:
    return tensor._num_elements()


def is_eager_tensor(value: Any) -> bool:
    return type(value) is ops.EagerTensor


def signature(tensor: Any) -> tuple[int, tuple[int, ...]] | None:
    """An eager tensor's dtype and shape. None for a handle, whose identity counts too."""
    dtype = tensor._datatype_enum()
    return None if dtype in _OPAQUE else (dtype, tensor._shape_tuple())


def eager_tensor(array: np.ndarray) -> Any:
    return ops.EagerTensor(array, _CPU, None)


def accessors(
    execute: Callable[..., Any], handle: Any, dtype: Any, shape: list[int]
) -> tuple[Callable[[], np.ndarray | None], Callable[[np.ndarray], None]]:
    """The quickest ways to read and to assign an eager variable. No tape or graph sees them."""
    eager, attributes = context.context()._handle, ("dtype", dtype.as_datatype_enum)
    numpy_dtype = dtype.as_numpy_dtype

    def read() -> np.ndarray | None:
        try:
            (tensor,) = execute(eager, "", "ReadVariableOp", [handle], attributes, 1)
        except _module("eager.core")._NotOkStatusException:  # its tf.function has not run yet
            return None
        return np.asarray(tensor._numpy_internal())

    def load(value: np.ndarray) -> None:
        tensor = eager_tensor(np.asarray(value, numpy_dtype).reshape(shape))
        execute(eager, "", "AssignVariableOp", [handle, tensor], attributes, 0)

    return read, load


def function_graph(op: Any, attribute: str) -> Any:
    """The graph of the function that an operation calls, loops over or branches to."""
    return _function(op.graph, op.get_attr(attribute).name).graph


def _function(graph: Any, name: str) -> Any:
    """A branch that was rebuilt for its gradient is known only to the graph around."""
    return graph._get_function(name) or _function(graph.outer_graph, name)


def graph_size(graph: Any) -> int:
    """How many operations it has so far."""
    return graph.num_operations()


def new_function_graph(name: str) -> Any:
    return _module("framework.func_graph").FuncGraph(name)


def copy_operation(graph: Any, op: Any, inputs: list[Any]) -> Any:
    attributes = dict(op.node_def.attr)
    for name, value in list(attributes.items()):
        for function in [value.func, *value.list.func]:
            if function.name:
                graph._add_function_recursive(_function(op.graph, function.name))
        if name in ("_class", "_output_shapes"):
            del attributes[name]
    dtypes = [output.dtype for output in op.outputs]
    return graph._create_op_internal(op.type, inputs, dtypes, name=op.name, attrs=attributes)


def compile_graph(graph: Any) -> Any:
    functions = _module("eager.polymorphic_function.atomic_function")
    return functions.from_func_graph(f"tfparity_{ops.uid()}", graph, {})


def compiled(concrete_function: Any) -> Any:
    return concrete_function._inference_function


def direct_call(execute: Callable[..., Any], function: Any, inline: bool) -> Callable[..., Any]:
    """Executes a compiled function on flat inputs, as calling it would in the end."""
    eager = context.context()
    options = dict(eager.function_call_options.as_attrs())
    if inline:
        options["executor_type"] = "SINGLE_THREADED_EXECUTOR"
    attributes = tuple(part for option in options.items() for part in option)
    name, outputs = function.name.decode(), len(function.cached_definition.signature.output_arg)
    functions = _module("eager.polymorphic_function.atomic_function")

    def call(inputs: list[Any]) -> list[Any]:
        try:
            return execute(eager._handle, eager.device_name, name, inputs, attributes, outputs)
        except _module("eager.core")._NotOkStatusException as status:
            with functions.InterpolateRuntimeError(function):
                raise _module("eager.core")._status_to_exception(status) from None

    return call


def in_dataset_function() -> bool:
    """Whether the function being traced belongs to an input pipeline."""
    frame: Any = sys._getframe()
    while frame and not str(frame.f_globals.get("__name__")).startswith(_DATASETS):
        frame = frame.f_back
    return frame is not None


def loop_over_iterators(patches: Patches) -> None:
    """AutoGraph would hide the body of a loop over a dataset inside that dataset."""
    loops = _module("autograph.operators.control_flow").for_loop_registry._registry
    over_iterator = loops[_module("data.ops.iterator_ops").OwnedIterator]
    patches.callback(loops.__setitem__, tf.data.Dataset, loops[tf.data.Dataset])
    loops[tf.data.Dataset] = lambda dataset, *loop: over_iterator(iter(dataset), *loop)


def loop_counters() -> list[Any]:
    """The first variable of each TF1 loop that is being built, outermost first, if it counts."""
    counters: list[Any] = []
    context = ops.get_default_graph()._get_control_flow_context()
    while context is not None:
        first = getattr(context, "_pivot_for_body", None)
        if first is not None and first.dtype.is_integer and first.shape.ndims == 0:
            counters.insert(0, first)
        context = context.outer_context
    return counters


def candidates(sampler: str, tensors: list[Any]) -> Any:
    """The named tuple that a candidate sampler returns."""
    name = f"_{sampler.title().replace('_', '')}Output"
    return getattr(generated_ops("candidate_sampling_ops"), name)(*tensors)


def is_recording() -> bool:
    """Whether a gradient tape is."""
    return _module("eager.record").could_possibly_record()


def squared_gradient(optimizer: Any, variable: Any) -> Any:
    """The slot by whose root an adaptive optimizer divides a variable's step, or None."""
    with contextlib.suppress(Exception):  # an optimizer of the user's may have none of this
        if hasattr(optimizer, "get_slot_names"):
            names = set(optimizer.get_slot_names()) & set(_SQUARED_GRADIENT_SLOTS)
            return optimizer.get_slot(variable, names.pop())
        slots = getattr(optimizer, "_slots", {})
        found = [slots[name] for name in _SQUARED_GRADIENT_SLOTS if name in slots]
        found += [getattr(optimizer, name, None) for name in _SQUARED_GRADIENTS]
        if hasattr(optimizer, "_index_dict"):
            index = optimizer._index_dict[optimizer._var_key(variable)]
        else:
            index = optimizer._get_variable_index(variable)
        if "Momentum" not in type(optimizer).__name__:
            return next(filter(None, found))[index]
    return None


def eager_mode() -> Any:
    return context.eager_mode()


def in_v1_graph() -> bool:
    return not ops.executing_eagerly_outside_functions()


def is_saving() -> bool:
    """Whether functions are being traced for a SavedModel."""
    return TF2 and _module("saved_model.save_context").in_save_context()


def off_tape() -> Any:
    return _module("eager.record").stop_recording()


def keep_for_graph(value: Any) -> None:
    """Keeps a Python callback alive for as long as the graph being built can be run."""
    graph = ops.get_default_graph()
    while graph is not None:
        graph._py_funcs_used_in_graph = [*getattr(graph, "_py_funcs_used_in_graph", ()), value]
        graph = getattr(graph, "outer_graph", None) if graph.building_function else None


def python_op(
    function: Callable[..., Any], inputs: list[Any], dtypes: list[Any], stateful: bool = True
) -> list[Any]:
    """tf.numpy_function, without the AutoGraph wrapper that doubles the cost of a call."""
    keep_for_graph(function)
    token = _module("ops.script_ops")._py_funcs.insert(function)
    operation = tf.raw_ops.PyFunc if stateful else tf.raw_ops.PyFuncStateless
    return operation(input=inputs, token=token, Tout=dtypes)


def python_function(op: Any) -> Any:
    """What a PyFunc operation calls."""
    return _module("ops.script_ops")._py_funcs._funcs.get(op.get_attr("token").decode())


def optimized_variables(keras_optimizer: Any) -> list[Any]:
    return keras_optimizer._trainable_variables


def is_closed(session: Any) -> bool:
    return session._closed


def session_callable(
    make: Callable[..., Any],
    session: Any,
    feeds: list[Any],
    fetches: list[Any],
    inline: bool,
    copies: bool = True,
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
    if not copies:
        return prepared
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
