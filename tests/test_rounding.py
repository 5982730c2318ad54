"""What jitter may excuse."""

from types import SimpleNamespace

import numpy as np
import pytest

from compare.judge.decided import Decided
from compare.judge.ledger import Accounts
from compare.judge.rounding import weigh


def run(*observed):
    """A pass over one variable, which is allowed a difference of 1 at each update."""
    column = np.array(observed, float)[:, None]
    ones = np.ones_like(column)
    accounts = Accounts(ones, column, ones, 0 * ones, ones)
    ledger = SimpleNamespace(accounts=lambda: accounts, gross_at=None)
    return SimpleNamespace(ledger=ledger, not_finite=set())


def weigh_with_second_run(*again):
    """Updates 1 and 3 are out, and jitter changes both by as much."""

    def lockstep(limit, jitter=0):
        return run(*((9, 0, 90) if jitter else again)[:limit])

    return weigh(SimpleNamespace(lockstep=lockstep), run(5, 0, 50), run(5, 0, 50))


def test_rounding_that_repeats_is_excused():
    assert weigh_with_second_run(5, 0, 50).departure is None


def test_noise_that_begins_after_harmless_rounding_is_not():
    with pytest.raises(Decided, match="each time that it runs"):
        weigh_with_second_run(5, 0, 20)
