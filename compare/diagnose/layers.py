"""Says where two forward passes diverge, and how to mend the differences that are known."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..migrate import names
from ..result import Cause
from ..trace.events import Operation
from . import thresholds as t
from .forward import Divergence, Forward, first_divergence
from .optimizers import rate_makes_up_for_loss
from .settings import shown
from .window import Window, close, times
from .words import line

_WORDS = {"alpha": "slope", "ksize": "window", "constants": "constant"}
_ARGUMENTS = {"ksize": "pool_size", "dilations": "dilation_rate"}
# The settings of a layer that change its result from the same weights and input.
_OF_LAYERS = (
    *("epsilon", "from_logits", "label_smoothing", "delta", "pool_size", "interpolation"),
    *("max_value", "negative_slope", "threshold", "use_causal_mask", "use_scale", "merge_mode"),
)
# Those of a recurrent layer, with what TF1's cells do where they have no such setting.
_OF_CELLS = {
    "activation": "tanh",
    "recurrent_activation": "sigmoid",
    "reset_after": False,
    "masked": False,
}
_STATISTICS = {True: "the batch's own statistics", False: "the moving statistics"}
_RECURRENT = re.compile("LSTM|GRU|RNN|rnn")
_CROSS_ENTROPY = re.compile("cross_?entropy", re.IGNORECASE)
_MOVES = ("Transpose", "Reverse", "Concat", "Reshape", "Identity", "Squeeze", "ExpandDims", "Pad")
_REORDERS = ("Transpose", "Reverse", "Concat")
_ROOTS = ("Rsqrt", "Sqrt", "Pow")
_PRODUCTS = ("MatMul", "Einsum")
_ACTIVATIONS = re.compile("(Leaky)?Relu6?|Elu|Selu|Tanh|Sigmoid|Soft(max|plus|sign)")


@dataclass(frozen=True)
class Call:
    """An operation, within the layer or function that the user called."""

    forward: Forward
    index: int

    @property
    def operation(self) -> Operation:
        return self.forward.operations[self.index]

    @property
    def kind(self) -> str:
        return re.sub(r"V\d$", "", self.operation.kind)

    @property
    def name(self) -> str:
        return self.operation.layer or self.kind

    @property
    def kinds(self) -> str:
        return " ".join(each.kind for each in self.forward.call(self.index))

    @property
    def line(self) -> str:
        return line(self.operation.location)

    @property
    def settings(self) -> dict[str, Any]:
        found = {**self.operation.layer_settings, **self.operation.settings}
        return found if self.epsilon is None else found | {"epsilon": self.epsilon}

    @property
    def epsilon(self) -> float | None:
        """What a normalization adds to its variance, however it is written."""
        operations = self.forward.operations
        near = [self.index, *self.forward.downstream(self.index)[1:2]]
        roots = [operations[each] for each in near if operations[each].kind in _ROOTS]
        added = [operations[each] for root in roots for each in root.inputs]
        constants = [e.settings.get("constants") for e in added if e.kind.startswith("Add")]
        return next((each[0] for each in constants if each), None)

    @property
    def is_recurrent(self) -> bool:
        return bool(_RECURRENT.search(self.name))

    @property
    def is_batch_norm(self) -> bool:
        return "batchnorm" in self.name.lower().replace("_", "")

    @property
    def uses_batch_statistics(self) -> bool:
        """A TF1 graph that is fed its mode has the operations of both, and counts as training."""
        call = self.forward.call(self.index)
        return any(each.kind == "Mean" or each.settings.get("is_training") for each in call)

    def argument(self, value: Any) -> str | None:
        """The name of the layer's setting that holds a number."""
        settings = self.operation.layer_settings.items()
        return next((k for k, v in settings if isinstance(v, float) and _same(v, value)), None)

    def __str__(self) -> str:
        is_named = self.kind.lower() in self.name.lower().replace("_", "")
        is_inside = _ACTIVATIONS.fullmatch(self.kind) and not (is_named or self.is_recurrent)
        is_inside = is_inside and not _CROSS_ENTROPY.search(self.name)
        constants = self.operation.settings.get("constants", [])
        if self.name in ("multiply", "truediv", "divide", "real_div") and len(constants) == 1:
            return f"{self.name} by {shown(constants[0])}"
        return f"{self.name}'s {self.kind}" if is_inside else self.name


@dataclass(frozen=True)
class Setting:
    word: str
    argument: str | None  # that sets it in the rewrite
    old: Any
    new: Any


def layer_cause(window: Window) -> Cause | None:
    found = first_divergence(window.now)
    # The losses may differ by a constant, or by a factor that the rate takes back.
    is_settled = close(window.gradient_factor or 0, 1) or rate_makes_up_for_loss(window)
    if found is None or (is_settled and (found.is_in_loss or len(found.sides) == 1)):
        return None
    calls = _calls(found)
    if len(calls) == 2:
        old, new = calls
        detail = _contrast(old, new)
        fix = next(_advice(old, new), f"Make it compute what {old.line} does.")
    else:
        side, other = ("rewrite", "legacy program")[:: 1 if found.old is None else -1]
        detail = (
            f"{calls[0].line}, {calls[0]}: the {side}'s result has no equal in the {other}'s loss"
        )
        fix = f"Look for a step or a term of the loss that the {other} lacks."
    losses = window.now.old.evidence.loss or 0, window.now.new.evidence.loss or 0
    if found.old is None and close(*losses, t.SCALAR):
        return Cause(
            "loss",
            f"the losses are equal, and the gradients are not. {calls[0].line}, {calls[0]}: only "
            "the rewrite computes this as part of its loss, so the gradient flows through it too",
            "If the original feeds that value, such as a target, put it through tf.stop_gradient.",
        )
    detail += ". Until there, from the same weights and batch, the forward passes agree"
    if not close(*losses, t.SCALAR):
        detail += ". The loss is {:.6g} in the legacy program and {:.6g} in the rewrite".format(
            *losses
        )
    return Cause("loss", detail, fix)


def has_other_settings(found: Divergence) -> bool:
    calls = [Call(*side) for side in found.sides]
    return len(calls) == 2 and bool(_settings(*calls))


def preparation(forward: Forward, index: int) -> Call | None:
    """The first operation that makes data without an equal, out of data that have one."""
    for each in forward.prepared(index):
        operation, sources = forward.operations[each], forward.sources(each)
        is_off = not forward.equals[each] and each not in forward.agreed
        is_array = operation.result is not None and operation.result.size > 1
        if is_off and is_array and sources and all(forward.equals[i] for i in sources):
            return Call(forward, each)
    return None


def _calls(found: Divergence) -> list[Call]:
    """Where layers are given different data, what made the data is to blame."""
    calls = [Call(*side) for side in found.sides]
    if len(calls) == 2 and calls[0].is_recurrent and not calls[1].is_recurrent:
        before = [Call(found.eager, i) for i in sorted(found.eager.upstream([calls[1].index]))]
        stateful = [each for each in before if each.settings.get("stateful")]
        calls[1:] = stateful[:1] or calls[1:]  # its state is a variable, which hides the way in
    if len(calls) == 2 and calls[0].is_batch_norm != calls[1].is_batch_norm:
        return [_idle_batch_norm(call) or call for call in calls]
    if has_other_settings(found) or not all(
        call.forward.takes_weights(call.index) for call in calls
    ):
        return calls
    return [preparation(call.forward, call.index) or call for call in calls]


def _idle_batch_norm(call: Call) -> Call | None:
    """One just before that uses its moving statistics. They start out changing nothing."""
    before = [Call(call.forward, each) for each in call.operation.inputs]
    idle = [each for each in before if each.is_batch_norm and not each.uses_batch_statistics]
    return idle[0] if idle and not call.is_batch_norm else None


def _contrast(old: Call, new: Call) -> str:
    start = f"{new.line}, {new}: "
    if _modes_differ(old, new):
        modes = [_STATISTICS[call.uses_batch_statistics] for call in (new, old)]
        return f"{start}it normalizes by {modes[0]}, where {old.line} uses {modes[1]}"
    if settings := _settings(old, new):
        theirs = " and ".join(f"{each.word} {shown(each.new)}" for each in settings)
        ours = " and ".join(shown(each.old) for each in settings)
        return f"{start}{theirs}, where {old.line} has {ours}"
    ours_made, theirs_made = old.operation.result, new.operation.result
    if carrier := _carrier(old, new):
        side = "legacy program" if carrier is old else "rewrite"
        return f"{start}only the {side} starts this batch from a state that is not zero"
    if move := _rearrangement(old, new):
        return (
            f"{move.line}, {move}: it arranges the values otherwise than the original. {new} at "
            f"{new.line} takes the same values as {old} at {old.line}, and has another result"
        )
    if old.is_recurrent and new.is_recurrent or not (ours_made and theirs_made):
        return f"{start}its output differs from that of {old} at {old.line}"
    if old.kind == new.kind and ours_made.size != theirs_made.size:
        return (
            f"{start}its {new.kind} has shape {tuple(theirs_made.shape)}, where that of {old} at "
            f"{old.line} has {tuple(ours_made.shape)}"
        )
    if str(old) == str(new):
        return f"{start}its result differs from that at {old.line}{_factor(old, new)}"
    return f"{new.line} has {new}, where {old.line} has {old}{_factor(old, new)}"


def _carrier(old: Call, new: Call) -> Call | None:
    """The one of two recurrent layers that is given more data than the other: a first state."""
    if not (old.is_recurrent and new.is_recurrent):
        return None
    given = [call for call in (old, new) if call.forward.lone_data(call.index)]
    return given[0] if len(given) == 1 else None


def _rearrangement(old: Call, new: Call) -> Call | None:
    """Two products of equal values can differ only by where those were put, last of all here."""
    if not all(call.kind.endswith(_PRODUCTS) for call in (old, new)):
        return None
    if not all(c.forward.equals[i] for c in (old, new) for i in c.forward.sources(c.index)):
        return None
    moves = [Call(new.forward, index) for index in _moves(new)]
    return next((each for each in reversed(moves) if each.kind.startswith(_REORDERS)), None)


def _factor(old: Call, new: Call) -> str:
    if old.kind != new.kind and "dropout" in f"{old}{new}".lower():  # it scales what it keeps
        return ""
    pair = new.forward.multiple(new.index) or (old.forward.multiple(old.index) or ())[::-1]
    if not pair:
        return ""
    theirs, ours = new.forward.operations[pair[0]], old.forward.operations[pair[1]]
    if not (theirs.result and ours.result and theirs.location and ours.location):
        return ""
    return (
        f", and the values at {line(theirs.location)} are "
        f"{times(theirs.result.rms / ours.result.rms)} those at {line(ours.location)}"
    )


def _modes_differ(old: Call, new: Call) -> bool:
    are_norms = old.is_batch_norm and new.is_batch_norm
    return are_norms and old.uses_batch_statistics != new.uses_batch_statistics


def _settings(old: Call, new: Call) -> list[Setting]:
    """Those that differ: the two operations' own if they are of one kind, or else their layers'."""
    if old.is_recurrent and new.is_recurrent:
        ours = _OF_CELLS | old.settings
        if not any(each.kind.startswith("Reverse") for each in old.forward.operations):
            ours.setdefault("go_backwards", False)
        keys = _differing(ours, new.settings, [*_OF_CELLS, "go_backwards"])
        return [Setting(key, key, ours[key], new.settings[key]) for key in keys]
    if new.kind == "LeakyRelu" and (slope := _slope_by_hand(old)) is not None:
        theirs = new.settings["alpha"]
        return [Setting("slope", new.argument(theirs), slope, theirs)] * (not _same(slope, theirs))
    own = list(new.operation.settings) if old.kind == new.kind else []
    keys = _differing(old.operation.settings, new.operation.settings, own)
    shared = [*_OF_LAYERS, *["axis"] * (old.name == new.name and old.name.islower())]
    keys = keys or _differing(old.settings, new.settings, shared)
    return [_setting(key, old, new) for key in keys]


def _slope_by_hand(call: Call) -> float | None:
    """Older programs write a leaky ReLU as maximum(x, slope * x)."""
    later = [call.forward.operations[each].kind for each in call.forward.downstream(call.index)]
    constants = call.operation.settings.get("constants")
    return constants[0] if later[:2] == ["Mul", "Maximum"] and constants else None


def _differing(old: dict[str, Any], new: dict[str, Any], keys: list[str]) -> list[str]:
    return [key for key in keys if key in old and key in new and not _same(old[key], new[key])]


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, (list, tuple)) and isinstance(b, (list, tuple)):
        return len(a) == len(b) and all(map(_same, a, b))
    return close(a, b, t.SETTING) if isinstance(a, float) and isinstance(b, float) else bool(a == b)


def _setting(key: str, old: Call, new: Call) -> Setting:
    """In the terms of the layer, where it has the setting under some name."""
    ours, theirs = (_plain(key, call.settings[key]) for call in (old, new))
    argument: str | None = _ARGUMENTS.get(key, key)
    if argument not in new.operation.layer_settings:
        argument = new.argument(theirs)
    if key == "constants":
        word = argument or old.argument(ours) or _WORDS[key]
        # A function's scalar operand has a name of its own, which may not be a keyword.
        return Setting(word, argument if len(word) > 1 else None, ours, theirs)
    return Setting(_WORDS.get(key, key), argument, ours, theirs)


def _plain(key: str, value: Any) -> Any:
    if key == "constants" and len(value) == 1:
        return value[0]
    if key in ("ksize", "strides", "dilations") and len(value) > 2:
        return value[1:-1]  # without the batch and the channels
    return value.lower() if key == "padding" else value


def _advice(old: Call, new: Call) -> Iterator[str]:
    """The most specific first."""
    settings = {each.word: each for each in _settings(old, new)}
    if _modes_differ(old, new):
        if new.settings.get("trainable") is False:
            yield (
                "With trainable=False Keras uses the moving statistics. Leave the layer "
                "trainable, and its weights out of the update."
            )
        yield f"Call the model with training={old.uses_batch_statistics}."
    if old.kind.startswith("Resize") and old.settings.get("half_pixel_centers") is False:
        corners = ", align_corners=True" * bool(old.settings.get("align_corners"))
        trap = _trap("tf.image.resize_images") * ("half_pixel_centers" in settings)
        yield f"{trap}Use tf.raw_ops.{old.kind}(images=x, size=size{corners})."
    if (old.operation.kind, new.operation.kind) == ("Select", "SelectV2") and old.name == "where":
        yield f"{_trap('tf.where')}To choose rows, give it condition[:, None]."
    if "hard_sigmoid" in [*(e.old for e in settings.values()), old.settings.get("activation")]:
        key = "recurrent_activation" if new.is_recurrent else "activation"
        yield f"TF1's hard sigmoid has slope 0.2. Pass {key}=eager.layers.hard_sigmoid."
    if "masked" in settings and settings["masked"].old:
        yield "Pass mask=tf.sequence_mask(lengths, steps), and zero_output_for_mask=True."
    if "masked" in settings:
        yield "The original reads the padding too. Take away the mask, or mask_zero=True."
    if "padding" in settings and "Pad" in _before(new):
        yield f'Take away the padding layer, and pass padding="{settings["padding"].old}".'
    if settings and all(each.argument for each in settings.values()):
        yield f"Pass {', '.join(f'{e.argument}={shown(e.old)}' for e in settings.values())}."
    yield from _on_cross_entropy(old, new)
    if settings:
        yield f"Use {' and '.join(f'{e.word} {shown(e.old)}' for e in settings.values())}."
    if (old.name, old.kind, new.name) == ("layer_norm", "Mean", "LayerNormalization"):
        yield (
            "layer_norm covers every axis but the batch, with a gain for each channel. Use "
            "GroupNormalization(groups=1, epsilon=1e-12)."
        )
    if carrier := _carrier(old, new):
        yield (
            "Pass the last batch's final state as initial_state."
            if carrier is old
            else "Start each batch from zeros: take away initial_state, or stateful=True."
        )
    if new.settings.get("stateful"):
        yield "Call reset_states() wherever the original starts from its zero state."
    if old.settings.get("masked") and new.settings.get("masked"):
        yield (
            "Mask the steps beyond each length, with mask=tf.sequence_mask(lengths, steps). "
            "mask_zero=True hides index 0, wherever it stands."
        )
    if old.is_recurrent or new.is_recurrent:
        yield "Compare the initial state, the lengths, and which output or state is used next."
    acts = [bool(_ACTIVATIONS.fullmatch(call.kind)) for call in (old, new)]
    if acts[0] and old.kind != new.kind and old.kind not in _after(new):
        name = re.sub("(?<=.)(?=[A-Z])", "_", old.kind).lower()
        yield f'Use the activation "{name}" there, as {old.line} does.'
    if acts[1] and old.kind in _after(new)[1:] and new.kind not in _after(old):
        yield f"Take that {new.kind} away: the original has none there."
    follows = old.kind != new.kind and old.kind in _after(new) and new.kind in _after(old)
    if (follows and any(acts)) or _swapped(old, new):
        yield f"Put {old} before {new}, as the original does."
    layers = " ".join(str(each.layer) for each in new.forward.operations)
    goes_backwards = any(e.layer_settings.get("go_backwards") for e in new.forward.operations)
    joins = [new.forward.operations[i] for i in _moves(new)]
    for join in [each for each in joins if each.kind.startswith("Concat")][-1:]:
        yield (
            f"Compare the order of what {line(join.location)} joins."
            + " TF1's LSTM state is (c, h), and Keras's is [h, c]." * ("LSTM" in layers)
            + " A layer with go_backwards returns its sequence reversed." * goes_backwards
        )
    if old.kind == new.kind and not settings and old.forward.takes_weights(old.index):
        ours, theirs = (", ".join(_before(call)) or "nothing" for call in (old, new))
        if ours != theirs:
            yield (
                f"It may be given the same values in another order, after {theirs} where the "
                f"original has {ours}. Arrange them as the original does."
            )
        yield "Compare the order of its inputs. If it has the wrong partner, use --map."


def _on_cross_entropy(old: Call, new: Call) -> Iterator[str]:
    given = {new.forward.operations[each].kind for each in new.forward.sources(new.index)}
    if given & {"Softmax", "Sigmoid"} and ("logits" in new.name or new.settings.get("from_logits")):
        yield "It is given probabilities, and takes them for logits. Give it the logits."
    if not _CROSS_ENTROPY.search(old.name) or old.settings.get("from_logits") is False:
        return
    if _ACTIVATIONS.fullmatch(new.kind) and not _CROSS_ENTROPY.search(new.name):
        yield f"The original's loss takes the logits. Take that {new.kind} away."
    if new.settings.get("from_logits") is False:
        yield "Pass from_logits=True."
    if _CROSS_ENTROPY.search(new.name):
        yield "Compare the labels, and the order of the arguments: TF2 takes the labels first."


def _swapped(old: Call, new: Call) -> bool:
    """Each side's layer is the other's next."""
    return old.name != new.name and _next(old) == new.name and _next(new) == old.name


def _next(call: Call) -> str | None:
    later = [call.forward.operations[each] for each in call.forward.downstream(call.index)]
    return next((each.layer for each in later if each.layer != call.operation.layer), None)


def _after(call: Call) -> list[str]:
    """The kinds of operation from here to the end of the next layer."""
    later = [call.forward.operations[each] for each in call.forward.downstream(call.index)]
    layers = call.operation.layer, _next(call)
    return [each.kind for each in itertools.takewhile(lambda each: each.layer in layers, later)]


def _moves(call: Call) -> list[int]:
    """The operations outside its own layer that move values about just before it."""
    operations = call.forward.operations
    moves = call.forward.upstream([call.index], lambda i: operations[i].kind.startswith(_MOVES))
    return [
        each
        for each in sorted(moves)
        if operations[each].role != "weights" and operations[each].layer != call.operation.layer
    ]


def _before(call: Call) -> list[str]:
    return [call.forward.operations[each].kind for each in _moves(call)]


def _trap(name: str) -> str:
    entry = names.lookup(name)
    return f"{entry.trap} " if entry and entry.trap else ""
