"""The passes that turn a watched TF1 program into a TF2 one, in their order."""

from .api.collecting import expose_collections, pass_collections
from .api.datasets import translate_datasets
from .api.layers import translate_layers, unpack_results
from .api.operations import translate_operations
from .api.recurrent import translate_recurrent
from .api.saving import translate_saving
from .api.training import translate_training
from .finishing import find_untranslated, finish
from .functions.writing import write_functions
from .normalize.inlining import gather
from .normalize.sessions import remove_sessions
from .normalize.spelling import respell, whole_names
from .normalize.unpacking import expand_partials, see_through_properties, unpack
from .normalize.unreached import infer_unreached
from .state.hosts import stage
from .state.modules import make_modules
from .state.variables import resolve_variables
from .tree import source, syntax
from .tree.program import Program

PASSES = [
    # One way to spell each thing.
    respell,
    expand_partials,
    infer_unreached,
    remove_sessions,
    see_through_properties,
    gather,
    unpack,
    # TF1's API, call by call.
    translate_datasets,
    expose_collections,
    translate_layers,
    translate_recurrent,
    unpack_results,
    translate_training,
    translate_operations,
    pass_collections,
    # From a graph that is built and then run, to objects and functions.
    make_modules,
    stage,
    translate_saving,
    resolve_variables,
    write_functions,
    find_untranslated,
    finish,
]


def tensorflow_names(text: str) -> list[str]:
    """Every name of TensorFlow's that the source uses."""
    program = source.parse(text)
    respell(program)
    return sorted(
        {syntax.dotted(n) for each in program.statements() for n in whole_names(each.node)}
    )


def rewrite(program: Program) -> str:
    for step in PASSES:
        step(program)
    return source.render(program)
