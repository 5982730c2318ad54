"""Stands a user's file or directory in a scratch folder without copying it."""

import os
import shutil


def link(source: str, target: str) -> None:
    try:
        os.symlink(source, target, os.path.isdir(source))
    except OSError:  # Windows allows links only in developer mode
        (shutil.copytree if os.path.isdir(source) else shutil.copy2)(source, target)
