"""A program's own traceback, without our frames."""

from __future__ import annotations

import os
import re
import traceback

from ..trace.events import End

_PACKAGE = re.escape(os.path.dirname(os.path.dirname(__file__)) + os.sep)
_OUR_FRAME = re.compile(rf'^ *File "{_PACKAGE}.*\n(?: {{4,}}(?! *File ").*\n)*', re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[\d*m")  # Keras puts its messages in bold


def describe(error: BaseException) -> End:
    lines = traceback.format_exception(type(error), error, error.__traceback__)
    return End(
        error=_COLOUR.sub("", f"{type(error).__name__}: {error}"),
        traceback=_COLOUR.sub("", _OUR_FRAME.sub("", "".join(lines))),
    )
