"""The example and the table of results in docs/programs.md are true of the programs."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from program_runs import NAMES, full_run

PAGE = (Path(__file__).parents[1] / "docs/programs.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", NAMES)
def test_where_each_program_stops(name):
    run = full_run("eager", name)
    x, y = run.data
    if name == "quartic_adam":
        design = np.vander(x.astype(float), 5, increasing=True)
    else:
        design = np.column_stack([x, np.ones(len(y))])
    final = run.after_update[run.updates]
    best, (least_loss,), *_ = np.linalg.lstsq(design, y, rcond=None)
    ratio = np.sum((design @ final - y) ** 2) / least_loss

    row = re.search(rf"^\| {name} \|(.*)", PAGE.partition("## Where each stops")[2], re.MULTILINE)
    shown = [float(figure) for figure in re.findall(r"-?\d+\.\d+", row[1])]
    assert_allclose(shown, [*final, *best, ratio], rtol=0, atol=1e-3)


def test_the_example_trains():
    (example,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    names = {}
    exec(example, names)
    predicted = names["x"] @ names["weight"] + names["bias"]
    assert_allclose(predicted[:, 0], names["y"], rtol=0.02)
