"""A program's own traceback, without the recorder's frames."""

from __future__ import annotations

import os
import re
import traceback

from .messages import End

_OUR_FRAME = re.compile(
    rf'^ *File "{re.escape(os.path.dirname(os.path.dirname(__file__)))}.*\n(?: {{4,}}(?! *File ").*\n)*',
    re.MULTILINE,
)


def describe(error: BaseException) -> End:
    lines = traceback.format_exception(type(error), error, error.__traceback__)
    return End(
        error=f"{type(error).__name__}: {error}", traceback=_OUR_FRAME.sub("", "".join(lines))
    )
