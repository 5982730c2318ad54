"""Runs a TF1 script with its own output, files and exit status."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from ..run.source_files import notebook_cells
from .crashes import describe
from .loading import prepare
from .patches import Patches
from .remedies import remedy
from .source import run_source


def run(script: str, args: list[str]) -> None:
    prepare(legacy=True, imports=[])
    from .calls import Runner
    from .tf1 import caveats

    Runner(Patches())
    path = os.path.abspath(script)
    try:
        run_source(path, path, args, notebook_cells(Path(path)))
    except Exception as error:
        crash = describe(error)
        advice = remedy(str(crash.traceback), legacy=True, confined=False)
        sys.exit(
            f"{crash.traceback}tfparity: {advice}" if advice else str(crash.traceback).rstrip()
        )
    finally:
        for caveat in caveats:
            print(f"tfparity: {caveat}", file=sys.stderr)
