"""Where a share of tight instances crosses one half, and how sure that is.

Outcomes have a row for each repeat and a column for each value of the sweep. An entry is 1 if the instance is
tight, 0 if it is proved not to be, UNDECIDED if neither is known, and NaN if there is no such instance.
"""

import math
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array

UNDECIDED = 0.5
NORMAL_QUANTILE = 1.959963984540054  # two-sided 95%


@dataclass(frozen=True)
class Crossing:
    """`low` or `high` is infinite where the 95% interval reaches the end of the sweep.

    `estimate` is NaN if the decided instances alone show no crossing. If `rising`, the tight side is above.
    """

    estimate: float
    low: float
    high: float
    rising: bool


def wilson(successes: Array, trials: Array) -> tuple[Array, Array]:
    """Return Wilson's 95% interval: (s + z^2/2 -+ z sqrt(s (n - s) / n + z^2/4)) / (n + z^2)."""
    z = NORMAL_QUANTILE
    reach = z * np.sqrt(successes * (trials - successes) / trials + z**2 / 4)
    centre = successes + z**2 / 2
    return (centre - reach) / (trials + z**2), (centre + reach) / (trials + z**2)


def crossing(values: Array, outcomes: Array, *, log: bool = False) -> Crossing | None:
    """Estimate from the decided instances, with an interval that holds whatever the undecided ones are.

    The interval runs between the nearest values at which Wilson's interval puts most instances on one side.
    That assumes only that the share crosses one half once. A fitted curve would assume its shape, and that
    instances are independent, which those of one repeat are not.

    There is no crossing if the shares keep to one side of a half, if they surely cross it twice, or if they
    are too few to rule out any part of the sweep, unless every repeat changes at the same step.
    """
    tight, loose = np.sum(outcomes == 1, axis=0), np.sum(outcomes == 0, axis=0)
    trials = np.isfinite(outcomes).sum(axis=0)
    if len(values) < 2 or (2 * tight > trials).all() or (2 * loose > trials).all():
        return None
    # By how much tight instances lead on the left of each step, less their lead on its right.
    lead = 2 * np.cumsum(tight - loose)[:-1] - np.sum(tight - loose)
    rising = bool(-lead.min() > lead.max())
    before, after = (loose, tight) if rising else (tight, loose)
    low = values[wilson(before, trials)[0] > 0.5].max(initial=-math.inf)
    high = values[wilson(after, trials)[0] > 0.5].min(initial=math.inf)
    is_one_step = np.abs(lead).max() == trials.sum()
    if low > high or (math.isinf(low) and math.isinf(high) and not is_one_step):
        return None
    half_way = _half_way(np.log(values) if log else values, before, after)
    estimate = np.clip(np.exp(half_way) if log else half_way, low, high)
    return Crossing(float(estimate), float(low), float(high), rising)


def _half_way(x: Array, before: Array, after: Array) -> float:
    """Return where the share before / (before + after) falls to a half, or NaN if it does not.

    The step is that at which the running sum of before - after peaks, as in isotonic regression. Within the
    step the share is taken as linear. Equal peaks give the middle of the first and the last.
    """
    is_decided = before + after > 0
    x, before, after = x[is_decided], before[is_decided], after[is_decided]
    shares, sums = before / (before + after), np.cumsum(before - after)
    peaks = (step for step in range(len(x) - 1) if sums[step] == sums[:-1].max())
    places = [
        np.interp(0.5, shares[[step + 1, step]], x[[step + 1, step]])
        for step in peaks
        if shares[step] >= 0.5 >= shares[step + 1] and shares[step] > shares[step + 1]
    ]
    return float(places[0] + places[-1]) / 2 if places else math.nan
