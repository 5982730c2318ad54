"""Tells amplified rounding from a real difference.

Running free, two correct programs drift apart, and then their steps differ too. In lockstep every
update starts from the legacy values, which leaves one update's worth of difference. Even that can
be large: a ReLU input may round to the other side of zero, and Adam scales up a gradient that is
all noise. So what still exceeds the allowance is tested once more. The rewrite is run from values a
few roundings off, with a rounding added to each gradient. If that changes its own update as much,
the difference is rounding.
"""

from dataclasses import dataclass, replace

import numpy as np

from .follower import Follower
from .ledger import Accounts, fading_max, first_update
from .obstacles import unrepeatable
from .trial import Trial

_SPREADS_ALLOWED = 4
_SPREAD_MEMORY = 0.9
_JITTER_TRIALS = 8


@dataclass
class Finding:
    accounts: Accounts  # in lockstep, with the allowance widened by what jitter showed
    departure: int | None
    gradual: bool = False  # no single update is out, but their sum is


def weigh(trial: Trial, locked: Follower, free: Follower) -> Finding:
    accounts = locked.ledger.accounts()
    suspect = first_update(accounts.observed > accounts.allowed)
    departure, spread = suspect, np.zeros_like(accounts.allowed)
    widened = accounts
    for jitter in range(1, _JITTER_TRIALS + 1):
        if departure is None or (jitter > 2 and _every_variable_is_out(widened, departure)):
            break
        observed = trial.lockstep(len(accounts), jitter).ledger.accounts().observed
        if observed.shape[1] == spread.shape[1]:
            rows = min(len(observed), len(spread))
            spread[:rows] = np.maximum(
                spread[:rows], abs(observed[:rows] - accounts.observed[:rows])
            )
        widened = _widened(accounts, spread)
        departure = first_update(widened.observed > widened.allowed)
    if suspect and departure != suspect:
        _require_repeatable(trial, accounts, departure or len(accounts))
    if departure is None and _parted_without_cause(free, accounts):
        raise unrepeatable("eager")
    if departure is None and len(locked.not_finite) == 1:
        departure = len(accounts) + 1
    drifted = _drifted(widened, free.ledger.accounts())
    if drifted and (departure is None or drifted < departure):
        return Finding(widened, drifted, gradual=True)
    return Finding(widened, departure)


def _widened(accounts: Accounts, spread: np.ndarray) -> Accounts:
    extra = _SPREADS_ALLOWED * fading_max(spread, _SPREAD_MEMORY)
    return replace(
        accounts,
        allowed=accounts.allowed + extra,
        drift_allowed=accounts.drift_allowed + np.sqrt(np.cumsum(extra**2, axis=0)),
    )


def _every_variable_is_out(accounts: Accounts, update: int) -> bool:
    """Then more trials are not worth their time: a flip at a kink spares the last layer."""
    rows = slice(update - 1, update + 1)
    out = accounts.observed[rows] > accounts.allowed[rows]
    return bool((out | (accounts.step[rows] == 0)).all())


def _parted_without_cause(free: Follower, locked: Accounts) -> bool:
    """Free and lockstep runs are the same run until the first gap, so they must part alike."""
    update, accounts = free.ledger.gross_at, free.ledger.accounts()
    if not update or update > len(locked) or accounts.drift[: update - 1].any():
        return False
    clear = (locked.observed[update - 1] <= locked.allowed[update - 1]).all()
    return bool(clear) and _every_variable_is_out(accounts, update)


def _drifted(locked: Accounts, free: Accounts) -> int | None:
    """At a fixed point the same rounding repeats, so the sum counts only if the free gap grows."""
    rows = min(len(locked), len(free))
    if locked.drift.shape[1] != free.drift.shape[1]:
        return None
    adds_up = locked.drift[:rows] > locked.drift_allowed[:rows]
    return first_update(adds_up & (free.drift[:rows] > free.drift_allowed[:rows]))


def _require_repeatable(trial: Trial, accounts: Accounts, until: int) -> None:
    """Jitter proves nothing about a rewrite whose updates change without it."""
    observed, allowed = accounts.observed[:until], accounts.allowed[:until]
    last = int(np.flatnonzero((observed > allowed).any(axis=1))[-1]) + 1
    again = trial.lockstep(last).ledger.accounts().observed
    observed, allowed = observed[:last, : again.shape[1]], allowed[:last, : again.shape[1]]
    if len(again) < last or (abs(again - observed) > allowed + 0.05 * observed).any():
        raise unrepeatable("eager")
