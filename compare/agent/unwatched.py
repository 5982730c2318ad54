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
    prepare(True, [], script)
    from .calls import Runner

    Runner(Patches())
    try:
        run_source(
            os.path.abspath(script), os.path.abspath(script), args, notebook_cells(Path(script))
        )
    except Exception as error:
        crash = describe(error)
        advice = remedy(str(crash.traceback), legacy=True)
        sys.exit(
            f"{crash.traceback}tfparity: {advice}" if advice else str(crash.traceback).rstrip()
        )
