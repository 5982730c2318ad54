"""Runs a TF1 script with its own output, files and exit status."""

from __future__ import annotations

import os
import sys

from .calls import Runner
from .crashes import describe
from .patches import Patches
from .remedies import remedy
from .source import run_source


def run(script: str, args: list[str]) -> None:
    Runner(Patches())
    try:
        run_source(os.path.abspath(script), os.path.abspath(script), args)
    except Exception as error:
        crash = describe(error)
        advice = remedy(str(crash.traceback), legacy=True)
        sys.exit(
            f"{crash.traceback}tfparity: {advice}" if advice else str(crash.traceback).rstrip()
        )
