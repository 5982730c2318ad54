"""The migration traps that apply to a script, each with the TF2 spelling that matches."""

import ast
import contextlib
import string
import warnings
from collections.abc import Iterator

from ..names import KERAS, Name, canonical, lookup
from .facts import Fact

# A trap that applies only if the run showed this sign, or if the call has this argument.
_NEEDS_SIGN = {
    "tf.placeholder": "cast feed",
    "tf.div": "integer division",
    "tf.where": "row condition",
    "tf.nn.softmax_cross_entropy_with_logits": "trained labels",
}
_NEEDS_ARGUMENT = {"tf.variable_scope": "reuse", "tf.nn.dropout": "keep_prob"}
_MOOT_WITH_ARGUMENT = {"tf.layers.dropout": "training", "tf.get_variable": "initializer"}
_SPELLINGS = {
    "tf.placeholder": "tf.cast(x, tf.float32)",
    "tf.div": "{x} // {y}",
    "tf.where": "tf.where(tf.expand_dims({condition}, 1), {x}, {y})",
    "tf.nn.dropout": "tf.nn.dropout({x}, rate=1 - {keep_prob})",
    "tf.nn.softmax_cross_entropy_with_logits": (
        "tf.nn.softmax_cross_entropy_with_logits(tf.stop_gradient({labels}), {logits})"
    ),
    "tf.get_variable": "tf.Variable(keras.initializers.GlorotUniform()({shape}))",
    "tf.variable_scope": "",
}
_TOLD_ELSEWHERE = ("optimizer", "initialization")
_LONGEST_ARGUMENT = 30  # characters


def in_source(file: str, text: str, signs: list[str]) -> Iterator[Fact]:
    """Each trap once, at its first call."""
    seen = set()
    for name, call in _calls(text):
        is_keras = ".keras." in f".{name}"
        entry = KERAS.get(name.rpartition(".")[2]) if is_keras else lookup(name)
        if entry and entry.trap and entry.kind not in _TOLD_ELSEWHERE and entry.trap not in seen:
            arguments = _arguments(call, entry, name)
            if _applies(name, entry, arguments, signs):
                seen.add(entry.trap)
                spelling = _spelling(name, entry, arguments, signs)
                is_moot = entry.port and "fused batch norm" not in signs  # what the port is for
                trap = _first_sentence(entry.trap) if is_moot else entry.trap
                yield _trap(name, trap, spelling, f"{file}:{call.lineno}")


def of_optimizer(optimizer: Fact, has_schedule: bool) -> Iterator[Fact]:
    """Keras's own optimizer where that is exact, and else the port."""
    name = f"tf.train.{optimizer.details['class'].removesuffix('Optimizer')}Optimizer"
    entry, is_sparse = lookup(name), optimizer.details.get("sparse")
    if optimizer.details.get("keras") or not (entry and entry.trap and entry.port):
        return
    if "Momentum" in name and not (has_schedule or is_sparse):
        return
    settings = optimizer.details["settings"]
    is_exact = entry.native and not is_sparse and "Momentum" not in name
    if is_exact:
        settings = {entry.renamed.get(k, k): v for k, v in settings.items()} | {
            k: v for k, v in entry.defaults.items() if k not in settings
        }
    told = ", ".join(f"{k}={v}" for k, v in settings.items() if v is not None)
    trap = entry.trap if is_sparse else _first_sentence(entry.trap)
    spelling = f"{entry.native if is_exact else entry.port}({told})"
    yield _trap(name, trap, spelling, optimizer.location)


def _first_sentence(text: str) -> str:
    return text.partition(". ")[0].removesuffix(".") + "."


def _trap(name: str, trap: str, spelling: str, location: str | None) -> Fact:
    details = {"name": name, "tf2": spelling or None}
    return Fact("traps", f"{name.rpartition('.')[2]}: {trap}", location, details)


def _applies(name: str, entry: Name, arguments: dict[str, str], signs: list[str]) -> bool:
    if name in _NEEDS_SIGN:
        return _NEEDS_SIGN[name] in signs
    if name in _NEEDS_ARGUMENT:
        return _NEEDS_ARGUMENT[name] in arguments
    if name in _MOOT_WITH_ARGUMENT:
        return _MOOT_WITH_ARGUMENT[name] not in arguments
    if entry.kind == "collection":
        return ".losses." in name
    if entry.kind == "rnn":
        return "lstm" in signs
    if entry.kind == "loss" and "weights" in entry.trap:
        return "weights" in arguments
    given = {entry.renamed.get(each, each) for each in arguments}
    return not entry.defaults or not set(entry.defaults) <= given


def _spelling(name: str, entry: Name, arguments: dict[str, str], signs: list[str]) -> str:
    if template := _SPELLINGS.get(name, entry.template):
        usual = dict(word.split("=") for word in entry.parameters.split() if "=" in word)
        fields = {field: field for _, field, _, _ in string.Formatter().parse(template) if field}
        written = template.format_map(fields | usual | arguments)
        return (
            f"tf.reduce_mean({written})"
            if entry.kind == "loss" and "weights" not in arguments
            else written
        )
    native = entry.port if entry.port and "fused batch norm" in signs else entry.native
    if name in _SPELLINGS or not native or entry.kind in ("rnn", "saver", "metric", "resize"):
        return "" if name in _SPELLINGS else native or ""
    kept = {entry.renamed.get(k, k): v for k, v in arguments.items()}
    skipped = (None, "inputs", "training", "global_step", "x", "name", "reuse", "forget_bias")
    told = {
        k: v
        for k, v in (kept | {k: kept.get(k, v) for k, v in entry.defaults.items()}).items()
        if k not in skipped
    }
    return f"{native}({', '.join(v if k.isdigit() else f'{k}={v}' for k, v in told.items() if k)})"


def _arguments(call: ast.Call, entry: Name, name: str) -> dict[str, str]:
    """By TF1's name for each, or by position where the table gives none."""
    known = "x y" if name == "tf.div" else entry.parameters
    names = [word.partition("=")[0] for word in known.split() if word != "|"]
    names += map(str, range(len(call.args)))
    given = [*zip(names, call.args), *((each.arg, each.value) for each in call.keywords)]
    return {key: _text(value) for key, value in given if key}


def _text(argument: ast.expr) -> str:
    """Safe to put beside an operator."""
    text = ast.unparse(argument)
    if len(text) > _LONGEST_ARGUMENT:
        return "..."
    return f"({text})" if isinstance(argument, ast.BinOp | ast.Compare | ast.IfExp) else text


def _calls(text: str) -> Iterator[tuple[str, ast.Call]]:
    """The calls of imported names, spelled as the table of names has them."""
    nodes: list[ast.AST] = []
    with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        nodes = list(ast.walk(ast.parse(text)))
    imported = {"tf": "tensorflow"}  # a notebook's cell need not have the import
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported |= {each.asname or each.name: module + each.name for each in node.names}
    for call in sorted((n for n in nodes if isinstance(n, ast.Call)), key=lambda n: n.lineno):
        first, dot, rest = ast.unparse(call.func).partition(".")
        if first in imported and "(" not in rest:
            yield canonical((imported[first] + dot + rest).replace("tensorflow", "tf", 1)), call
