"""The `tfparity` command: its arguments, its errors and its exit status."""

import argparse
import contextlib
import shlex
import signal
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from .errors import InputError

_EPILOG = """exit status:
  0  equivalent  the start, every update, the state and the evaluations agreed to rounding
  1  different   the programs diverge, at a named update
  2  error       bad usage or input, or a program crashed
  3  undecided   nothing was shown, and the message says what would settle it"""
_ERROR, _INTERRUPTED = 2, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\nSee `{self.prog} --help`.")


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help", "--version")):
        words = ["check", *words]
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for name in ("SIGTERM", "SIGHUP"):  # so that child processes and scratch folders are cleared
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    try:
        options = _parse(words)
        from . import commands

        return int(getattr(commands, options.command)(options))
    except KeyboardInterrupt:
        print("tfparity: interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except (InputError, OSError, MemoryError) as error:
        _report_error(str(error) or "There is not enough memory.", as_json="--json" in words)
        return _ERROR
    except Exception as error:  # Python's own status for this, 1, would read as "different"
        traceback.print_exc()
        _report_error(f"This is a fault in tfparity: {error!r}", as_json="--json" in words)
        return _ERROR


def _report_error(message: str, as_json: bool) -> None:
    from .report.terminal import printable, show

    with contextlib.suppress(OSError):
        print(f"tfparity: {printable(message)}", file=sys.stderr)
        if as_json:
            from .report.json import dumps
            from .result import Result

            show(dumps(Result("", "error", message)))


def _parse(words: list[str]) -> argparse.Namespace:
    script_args: list[str] = []
    if words[0] in ("scripts", "record", "migrate", "explain", "weights") and "--" in words:
        words, script_args = words[: words.index("--")], words[words.index("--") + 1 :]
    options = _parser().parse_args(words)
    options.script_args = script_args
    return options


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="tfparity",
        description="Study a TensorFlow 1 program, move it to TensorFlow 2, and check the rewrite.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, does: str, epilog: str | None = None) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=does, description=does, epilog=epilog)

    check = command("check", "check the reference programs and datasets (the default)")
    check.add_argument(
        "names", nargs="*", metavar="NAME", help="programs or datasets (default: all)"
    )

    after = "Words after -- are the script's own arguments. Scripts run with your rights."
    scripts = command("scripts", "check your TF1 program against its rewrite", after)
    scripts.add_argument("old", type=Path, metavar="OLD", help="TF1 script, notebook or recording")
    scripts.add_argument("new", type=Path, metavar="NEW", help="TF2 script or notebook")
    scripts.add_argument(
        "--map",
        type=_pairs,
        action="extend",
        default=[],
        metavar="OLD=NEW",
        help="say which variable is which, as in W=kernel, w1+w2=kernel or W.T=kernel",
    )

    scripts.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="KIND[,KIND]",
        help="accept a known difference of start, state, evaluation, dtype or column-order",
    )

    migrate = command("migrate", "write the TensorFlow 2 rewrite of a program, and check it", after)
    migrate.add_argument("old", type=Path, metavar="OLD", help="TF1 script or notebook")
    migrate.add_argument("-o", "--output", type=Path, required=True, metavar="NEW", help="where to")
    migrate.add_argument("--force", action="store_true", help="replace NEW if it exists")
    migrate.add_argument(
        "--map", type=_pairs, action="extend", default=[], metavar="OLD=NEW", help="as for scripts"
    )
    migrate.add_argument(
        "--allow", action="append", default=[], metavar="KIND[,KIND]", help="as for scripts"
    )

    explain = command("explain", "say what a TF1 program does, and what a rewrite must mind", after)
    explain.add_argument("old", type=Path, metavar="OLD", help="TF1 script, notebook or recording")

    weights = command("weights", "move a TF1 checkpoint into the rewrite", after)
    weights.add_argument("old", type=Path, metavar="OLD", help="TF1 script or notebook")
    weights.add_argument("new", type=Path, metavar="NEW", help="TF2 script or notebook")
    weights.add_argument(
        "checkpoint",
        type=Path,
        metavar="CHECKPOINT",
        help="its prefix, its folder, or a file of it",
    )
    weights.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help=".weights.h5 or .npz"
    )
    weights.add_argument("--model", metavar="NAME", help="which of several Keras models to write")
    weights.add_argument(
        "--map", type=_pairs, action="extend", default=[], metavar="OLD=NEW", help="as for scripts"
    )

    data = command("data", "train both paths to convergence on your table")
    data.add_argument("file", type=Path, metavar="FILE", help="CSV, TSV, columns of text or .xlsx")
    data.add_argument(
        "--target", metavar="COLUMN", help="what to predict (default: the last column)"
    )
    data.add_argument(
        "--features",
        nargs="+",
        metavar="COLUMN",
        help="names or numbers, with commas or spaces between (default: the other numeric columns)",
    )
    data.add_argument("--degree", type=_count, default=1, metavar="N", help="fit powers up to N")
    data.add_argument("--no-intercept", action="store_true", help="fit through the origin")
    data.add_argument("--max-updates", type=_count, metavar="N", help="allow up to N updates")

    run = command("run", "run an unmodified TF1 script on today's TensorFlow")
    run.add_argument("old", type=Path, metavar="OLD", help="TF1 script or notebook")
    run.add_argument(
        "args", nargs=argparse.REMAINDER, default=[], metavar="ARGS", help="its arguments"
    )

    record = command("record", "save a TF1 program's run, for `scripts` to use as OLD", after)
    record.add_argument("old", type=Path, metavar="OLD", help="TF1 script or notebook")
    record.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="where to")
    record.add_argument(
        "--max-size",
        type=_count,
        default=100,
        metavar="MB",
        help="refuse a larger run (default: 100)",
    )

    both = ["legacy", "eager"]
    alone = [(record, ["legacy"]), (explain, ["legacy"])]
    for each, sides in [(scripts, both), (migrate, both), (weights, both), *alone]:
        each.add_argument("--updates", type=_count, metavar="N", help="only the first N updates")
        each.add_argument(
            "--timeout", type=_seconds, metavar="SECONDS", help="for one run of a script"
        )
        each.add_argument("--show-output", action="store_true", help="pass on what scripts print")
        for side in sides:
            whose = f"for the {side} script"
            each.add_argument(f"--{side}-python", metavar="PYTHON", help=f"the interpreter {whose}")
            each.add_argument(
                f"--{side}-args",
                type=shlex.split,
                default=[],
                metavar="'ARGS'",
                help=f"arguments {whose}",
            )
    for each in (check, scripts, migrate, data, explain):
        each.add_argument(
            "--json", action="store_true", help="print one JSON object and nothing else"
        )
        each.add_argument("--report", type=Path, metavar="FILE.html", help="also write a report")
    return parser


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("tfparity", version("tfparity"))
        parser.exit()


def _count(word: str) -> int:
    with contextlib.suppress(ValueError):
        number = float(word.replace(",", ""))
        if number >= 1 and number.is_integer():
            return int(number)
    raise argparse.ArgumentTypeError(f"{word!r} is not a whole number of 1 or more")


def _seconds(word: str) -> float:
    with contextlib.suppress(ValueError):
        if float(word) > 0:
            return float(word)
    raise argparse.ArgumentTypeError(f"{word!r} is not a number of seconds above 0")


def _pairs(word: str) -> list[tuple[str, str]]:
    pairs = [part.partition("=")[::2] for part in word.split(",")]
    if not all(old.strip() and new.strip() for old, new in pairs):
        raise argparse.ArgumentTypeError(f"{word!r} is not of the form OLD=NEW")
    return [(old.strip(), new.strip()) for old, new in pairs]
