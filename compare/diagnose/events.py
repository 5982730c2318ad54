"""Causes that lie outside the updates: the start, state, assignments and evaluations."""

from ..result import Cause
from ..trace.arrays import Fingerprint
from ..trace.events import DRAWN, RESTORED, Evaluation, Variable
from ..trace.jobs import ASSIGNMENT, Beginning, Doubt, Start
from .words import line, listed

_SAME_INPUTS = 1e-5  # relative: data pass through no arithmetic but their scaling
_LISTED_STARTS = 3


def start_cause(starts: list[Start]) -> Cause:
    details = [
        f"{start.new.name} {_begins(start.new)} in the rewrite, where "
        f"{'it' if start.old.name == start.new.name else start.old.name} {_begins(start.old)} in "
        "the legacy program"
        for start in starts[:1]
    ]
    if others := [start.new.name for start in starts[1:]]:
        details.append(
            f"{listed(others, _LISTED_STARTS)} also start{'s' * (len(others) == 1)} otherwise"
        )
    old = starts[0].old
    fix = {
        RESTORED: "Load it from the same checkpoint. `tfparity weights` converts one.",
        DRAWN: "Draw it from the same distribution: give the layer the original's initializer.",
    }.get(old.origin.kind, "Give it the original's value.")
    if starts[0].new.repeats:
        fix = (
            "Give each layer an initializer of its own: one object, or one seed, repeats its draw."
        )
    when = f"before update {starts[0].update + 1:,}, " if starts[0].update else ""
    return Cause("start", when + "; ".join(details), fix)


def _begins(start: Beginning) -> str:
    origin = start.origin
    where = f" ({line(origin.location)})" if origin.location else ""
    if not start.fresh:
        return f"goes on from {start.example:.6g}"
    if start.repeats:
        return f"gets the very same draw as {start.repeats}{where}"
    if origin.kind == DRAWN:
        mean = start.mean if origin.mean is None else origin.mean
        spread = start.spread if origin.spread is None else origin.spread
        return f"is drawn with mean {round(mean, 6) + 0:.2g} and spread {spread:.2g}{where}"
    if origin.kind == RESTORED:
        return f"is restored from a checkpoint{where}"
    return f"{'holds' if start.spread else 'starts at'} {start.example:.6g}{where}"


def state_cause(doubts: list[Doubt], variables: list[Variable], fused: bool) -> Cause:
    """Variables that no gradient trains differ. `fused` is whether TF1 used that batch norm."""
    first = doubts[0]
    made = next((v.origin.location for v in variables if v.id == first.subject), None)
    detail = f"after update {first.update:,}, {_values(first)}"
    detail += f" (the legacy variable is made at {line(made)})" if made else ""
    names = list(dict.fromkeys(doubt.name for doubt in doubts))
    if others := names[1:]:
        detail += f"; {listed(others)} differ{'s' * (len(others) == 1)} too"
    detail += _assigners(first)
    if any(first.locations) and (first.stage == ASSIGNMENT or not all(first.locations)):
        fix = "Assign it the same values, after the same updates."
    elif fused and all("moving_variance" in name for name in names):
        fix = (
            "TF1's fused batch norm averages the unbiased variance, and Keras 3 the biased one. "
            "Use eager.layers.FusedBatchNormalization."
        )
    elif any("moving_" in name for name in names):
        fix = (
            "Give batch norm the original's momentum, and update its statistics exactly when the "
            "original runs its UPDATE_OPS."
        )
    else:
        fix = "Compute it as the original does: for an average, compare the decay and num_updates."
    return Cause("state", detail, fix)


def lone_state_cause(variables: list[Variable], side: str) -> Cause:
    names = listed([variable.name for variable in variables])
    made = variables[0].origin.location
    return Cause(
        "state",
        f"only the {side} keeps {names}{f' ({line(made)})' if made else ''}, and it evaluates the "
        "model with that",
        "Keep the same averages on both sides, and evaluate with them.",
    )


def assignment_cause(doubts: list[Doubt]) -> Cause:
    first = doubts[0]
    return Cause(
        "assignment",
        f"the step of update {first.update:,} agrees, but after it {_values(first)}"
        + _assigners(first),
        "Assign, clip or restore the same values, after the same update.",
    )


def _assigners(doubt: Doubt) -> str:
    old, new = doubt.locations or (None, None)
    if old and new:
        return f". The legacy program assigns it at {line(old)}, and the rewrite at {line(new)}"
    side, location = ("legacy program", old) if old else ("rewrite", new)
    return f". Only the {side} assigns it there, at {line(location)}" if location else ""


def _values(doubt: Doubt) -> str:
    old, new = doubt.legacy, doubt.legacy + float(doubt.residuals[0])
    digits = next((n for n in range(4, 10) if f"{old:.{n - 1}g}" != f"{new:.{n - 1}g}"), 10)
    ours, theirs = f"{old:.{digits}g}", f"{new:.{digits}g}"
    return f"{doubt.name} holds {ours} in the legacy program and {theirs} in the rewrite"


def evaluation_cause(doubt: Doubt) -> Cause:
    old, new = doubt.evaluations
    shape = old.outputs[0].shape
    rows = f"{shape[0]:,} row{'s' * (shape[0] != 1)}" if shape else "one value"
    detail = (
        f"after update {doubt.update:,}, from the same weights, the outputs for {rows} have "
        f"{_figures(old.outputs[0])} at {line(old.location)} of the legacy program, and "
        f"{_figures(new.outputs[0])} at {line(new.location)} of the rewrite"
    )
    if inputs := _other_inputs(old, new):
        return Cause(
            "evaluation",
            f"{detail}. The inputs differ: {_figures(inputs[0])} against {_figures(inputs[1])}",
            "Evaluate on the same data, prepared as the original prepares them.",
        )
    if bool(old.draws) != bool(new.draws):
        side = "legacy program" if old.draws else "rewrite"
        return Cause(
            "evaluation",
            f"{detail}. Only the {side} draws at random there",
            f"Call the model with training={bool(old.draws)}.",
        )
    return Cause(
        "evaluation",
        detail,
        "Evaluate the same model in the same mode: look at training=, and at which weights or "
        "averages are used.",
    )


def _other_inputs(old: Evaluation, new: Evaluation) -> tuple[Fingerprint, Fingerprint] | None:
    for ours in old.inputs:
        rivals = [theirs for theirs in new.inputs if theirs.size == ours.size]
        gaps = [abs(theirs.moments - ours.moments).max() for theirs in rivals]
        if rivals and min(gaps) > _SAME_INPUTS * ours.rms:
            return ours, rivals[0]
    return None


def _figures(values: Fingerprint) -> str:
    return f"mean {values.mean:.5g}" + (f" and spread {values.spread:.5g}" * (values.size > 1))


def dtype_cause(old: str, new: str) -> Cause:
    detail = f"the legacy program computes in {old} and the rewrite in {new}"
    return Cause("dtype", detail, f"Keep the data, the layers and the loss in {old}.")


def column_order_cause(name: str, order: list[int]) -> Cause:
    columns = listed([str(column + 1) for column in order], 12)
    return Cause(
        "column-order",
        f"the rewrite gives {name} the original's feature columns in the order {columns}, so its "
        "weights would predict wrongly on the original's data",
        "Put the columns in the original's order.",
    )
