"""The statistics of a phase transition: intervals for a share, and where the share crosses one half."""

import math
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array

NORMAL_QUANTILE = 1.959963984540054  # two-sided 95%
CENTRES = 241
SLOPES = 32
MISFIT_QUANTILE = 3.0  # standard deviations of the deviance beyond which a logistic curve is rejected


@dataclass(frozen=True)
class Crossing:
    """`low` or `high` is infinite where the 95% interval reaches the end of the sweep."""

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


def crossing(x: Array, successes: Array, trials: Array) -> Crossing | None:
    """Fit share = 1 / (1 + exp(-b (x - c))) for increasing x; return c with its profile-likelihood interval.

    The likelihood is maximised over a grid. Unlike Newton's method and the bootstrap, that stays right when
    the share jumps from none to all between two values: the interval is then about that step.
    There is no crossing if the shares keep to one side of a half, if no such curve fits them, or if they
    are too few to rule out any part of the sweep.
    """
    shares = successes / trials
    if not shares.min() <= 0.5 <= shares.max() or shares.min() == shares.max():
        return None
    centres = np.interp(np.linspace(0, len(x) - 1, CENTRES), np.arange(len(x)), x)
    steepness = np.geomspace(0.2 / np.ptp(x), 100 / np.diff(x).min(), SLOPES)
    slopes = np.concatenate((steepness, -steepness))
    likelihood = np.zeros((len(centres), len(slopes)))
    for value, won, tried in zip(x, successes, trials, strict=True):
        odds = np.outer(value - centres, slopes)
        likelihood += won * odds - tried * np.logaddexp(0, odds)
    profile = likelihood.max(axis=1)
    if _misfits(profile.max(), successes, trials):
        return None
    plausible = centres[2 * (profile.max() - profile) <= NORMAL_QUANTILE**2]
    if plausible[0] == centres[0] and plausible[-1] == centres[-1]:
        return None
    return Crossing(
        estimate=float(np.median(centres[profile >= profile.max() - 1e-3])),
        low=float(plausible[0]) if plausible[0] > x[0] else -math.inf,
        high=float(plausible[-1]) if plausible[-1] < x[-1] else math.inf,
        rising=bool(likelihood[profile.argmax()].argmax() < SLOPES),
    )


def _misfits(likelihood: float, successes: Array, trials: Array) -> bool:
    """Hold the deviance against a chi-squared law, in Wilson and Hilferty's normal approximation."""
    counts = np.stack((successes, trials - successes))
    saturated = np.sum(counts * np.log(np.where(counts > 0, counts / trials, 1)))
    freedom = max(len(trials) - 2, 1)
    variance = 2 / (9 * freedom)
    return bool(
        2 * (saturated - likelihood) > freedom * (1 - variance + MISFIT_QUANTILE * variance**0.5) ** 3
    )
