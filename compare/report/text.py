"""Results as plain text, 80 columns wide."""

import math
import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from ..result import Result
from .terminal import printable

WIDTH = 80
_MOST_COEFFICIENTS = 24
_MOST_PAIRS = 24
_MOST_TRACEBACK_LINES = 60


def describe(result: Result) -> str:
    """One result in full."""
    blocks = [_wrap(f"{result.verdict}: {result.summary}")]
    if result.traceback:
        lines = printable(result.traceback.expandtabs(4)).rstrip().splitlines()
        half = _MOST_TRACEBACK_LINES // 2
        blocks.append(
            "\n".join(lines if len(lines) <= 2 * half else [*lines[:half], "  ...", *lines[-half:]])
        )
    for rank, cause in enumerate(result.causes, 1):
        fix = [_wrap(f"Fix: {cause.fix}", "   ")] if cause.fix else []
        blocks.append("\n".join([_wrap(f"{cause.kind}: {cause.detail}.", f"{rank}. "), *fix]))
    if result.verdict != "error":
        blocks += [_table(list(facts(result)), right=False), _pairing(result)]
        blocks.append(_coefficients(result))
    blocks.append("\n".join(_wrap(note, "- ") for note in notes(result)))
    return "\n\n".join(filter(None, blocks))


def describe_check(programs: Sequence[Result], datasets: Sequence[Result], verdict: str) -> str:
    """The reference programs and datasets, as two tables."""
    blocks = []
    for results, claim, heading in [
        (programs, "Programs as written: do the twins agree after every update?", "program"),
        (datasets, "Datasets: do both paths converge to least squares?", "dataset"),
    ]:
        rows = [[heading, "verdict", "updates", "difference", "allowed", "from optimum"]]
        for result in results:
            difference = result.difference or {"observed": None, "allowed": None}
            gaps = [difference["observed"], difference["allowed"], result.from_least_squares]
            rows.append(
                [
                    result.name,
                    result.verdict,
                    update_count(result),
                    *(number(g, ".1e") for g in gaps),
                ]
            )
        if results:
            blocks += [claim, _table(rows), _final_coefficients(results)]
    for result in [*programs, *datasets]:
        if result.verdict != "equivalent":
            blocks += [f"{result.name}", describe(result)]
    counts = [(len(programs), "program"), (len(datasets), "dataset")]
    checked = " and ".join(f"{n} {noun}{'s' * (n > 1)}" for n, noun in counts if n)
    return "\n\n".join([*blocks, f"{verdict}: {checked} checked."])


def _final_coefficients(results: Sequence[Result]) -> str:
    rows = [["final coefficients", ""]]
    for result in results:
        for label, values in [
            ("legacy", result.coefficients["legacy"]),
            ("eager", result.coefficients["eager"]),
        ]:
            name = result.name if label == "legacy" else ""
            rows.append([name, label, *(f"{number(value, '.6f'):>9}" for value in values or [])])
    return _table(rows, right=False)


def facts(result: Result) -> Iterator[list[str]]:
    old, new = (number(result.updates[side], ",", "stopped early") for side in ("legacy", "eager"))
    if result.updates["legacy"] is not None or result.updates["eager"] is not None:
        yield ["updates", f"{old} legacy, {new} eager"]
    if checked := result.checked:
        counts = [(checked["start"], "start"), (checked["updates"], "update")]
        counts += [
            (len(checked["state"]), "state variable"),
            (checked["evaluations"], "evaluation"),
        ]
        yield ["compared", ", ".join(f"{max(n, 0):,} {noun}{'s' * (n != 1)}" for n, noun in counts)]
    if result.difference:
        at = f"at update {result.first_difference:,}" if result.first_difference else "at most"
        observed, allowed = result.difference["observed"], result.difference["allowed"]
        at = at if observed > allowed else "at most"
        yield ["difference", f"{observed:.2g} {at}, where rounding allows {allowed:.2g}"]
    for side, location in (result.locations or {}).items():
        if location and result.verdict == "different":
            yield [f"{side} update", location]


def notes(result: Result) -> list[str]:
    left_out = result.checked["left_out"] if result.checked else []
    return [*result.notes, *(f"Not compared: {each}." for each in left_out)]


def _pairing(result: Result) -> str:
    rows = [[pair["eager"], pair["legacy"]] for pair in result.pairing or []]
    more = [[f"and {len(rows) - _MOST_PAIRS} more"]] * (len(rows) > _MOST_PAIRS)
    return (
        _table([["the rewrite's", "is the legacy"], *rows[:_MOST_PAIRS], *more], right=False)
        if rows
        else ""
    )


def _coefficients(result: Result) -> str:
    names = result.coefficients["names"]
    sides = ["legacy", "eager", "least_squares"]
    columns = {
        side: values for side, values in result.coefficients.items() if side in sides and values
    }
    if not names or not columns:
        return ""
    digits = ".10g" if result.fit else ".7g"
    rows = [["coefficient", *(side.replace("_", " ") for side in columns)]]
    shown = len(names) if result.fit else _MOST_COEFFICIENTS
    for index, name in enumerate(names[:shown]):
        rows.append([name, *(number(values[index], digits) for values in columns.values())])  # type: ignore[index]
    if len(names) > shown:
        rows.append([f"and {len(names) - shown} more"])
    for measure, values in (result.fit or {}).items():
        label = "R²" if measure == "r_squared" else measure
        rows += [[]] * (measure == "loss") + [
            [label, *(number(values.get(s), digits) for s in columns)]
        ]
    return _table(rows)


def update_count(result: Result) -> str:
    old, new = (number(result.updates[side], ",") for side in ("legacy", "eager"))
    return old if old == new else f"{old}/{new}"


def number(value: float | None, form: str, missing: str = "-") -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return missing
    return "0" if value == 0 and form == ".1e" else format(value, form)


def _wrap(text: str, lead: str = "") -> str:
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _table(rows: list[list[str]], right: bool = True) -> str:
    """The first column to the left, and with `right` the others to the right."""
    rows = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [
        max(cell_len(row[i]) for row in rows if i < len(row))
        for i in range(max(map(len, rows), default=0))
    ]
    if right and widths:
        widths[0] = min(widths[0], max(WIDTH - sum(widths[1:]) - 2 * len(widths[1:]), 12))
    lines = []
    for row in rows:
        if right and row and cell_len(row[0]) > widths[0]:  # a long name gets a line to itself
            lines.append(row[0])
            row = ["", *row[1:]]
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths)]
        cells = [
            gap + cell if right and i else cell + gap
            for i, (cell, gap) in enumerate(zip(row, gaps))
        ]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)
