"""A call of a model's generator, and the smaller or plainer calls next to it.

The model itself is never edited: without one of its constraints it would be another problem.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from harness.arrays import Array
from harness.data.loading import generate_model
from harness.data.replay import KEY, Replay
from harness.data.source import Source
from harness.search.candidate import MOST_INLINE_ENTRIES, plain_number
from harness.suite.instance import Instance

SEEDS_TRIED = 12  # at each smaller size, in one attempt
SEED_RANGE = 10_000
MOST_DECIMALS = 4
PERTURBED_ENTRIES = (
    4  # on average; to change all would nearly always take some uniform number out of its range
)


@dataclass(frozen=True, eq=False)
class ModelCandidate:
    """Once its random numbers are `rounded`, its size stays."""

    source: Source
    is_rounded: bool = False

    def written_into(self, instance: Instance) -> Instance:
        return replace(instance, source=self.source)

    @cached_property
    def numbers(self) -> Array:
        """All that the generator takes from `rng`, in order; nothing if that is too much to write down."""
        numbers = np.array([number for call in self._calls for number in call], dtype=float)
        return numbers if len(numbers) <= MOST_INLINE_ENTRIES else numbers[:0]

    def smaller(self, rng: np.random.Generator) -> Iterator[Self]:
        """Yield new draws with a whole-number key halved, or lowered by one."""
        keys = {name: value for name, value in self.source.description.items() if name != KEY}
        counts = {name: value for name, value in keys.items() if type(value) is int and value > 1}
        for name, value in () if self.is_rounded else counts.items():
            for lowered in dict.fromkeys((value // 2, value - 1)):
                for seed in (self.source.seed, *rng.integers(SEED_RANGE, size=SEEDS_TRIED).tolist()):
                    yield replace(
                        self, source=replace(self.source, description=keys | {name: lowered}, seed=seed)
                    )

    def perturbed(self, rng: np.random.Generator) -> Self:
        """Return it with a few of its fractional numbers changed at random."""
        numbers = self.numbers
        if not len(numbers):
            return self
        is_chosen = (rng.random(len(numbers)) < PERTURBED_ENTRIES / len(numbers)) & (
            numbers != np.rint(numbers)
        )
        change = 10 ** rng.uniform(-1, 0) * rng.standard_normal(len(numbers)) * np.abs(numbers)
        return self._with(numbers + is_chosen * change)

    def rounded(self) -> Iterator[Self]:
        """Yield it with its numbers cut to few decimals, the coarsest first."""
        for decimals in range(MOST_DECIMALS + 1 if len(self.numbers) else 0):
            for numbers in _cut(self.numbers, decimals):
                yield replace(self._with(numbers), is_rounded=True)

    def plainer(self) -> Iterator[Self]:
        """Yield it with one number zero, with fewer decimals, or nearer to zero by one."""
        for index in np.flatnonzero(self.numbers):
            entry = self.numbers[index]
            decimals = next(
                (count for count in range(MOST_DECIMALS) if entry.round(count) == entry), MOST_DECIMALS
            )
            shorter = [value for fewer in range(decimals) for value in _cut(entry, fewer)]
            for value in dict.fromkeys((0.0, *(shorter or [entry - np.sign(entry)]))):
                numbers = self.numbers.copy()
                numbers[index] = value
                yield self._with(numbers)

    def tidied(self) -> Iterator[Self]:
        """Yield it with the seed 0, which serves if the listed numbers are all that the generator draws."""
        yield replace(self, source=replace(self.source, seed=0))

    @cached_property
    def _calls(self) -> list[list[float]]:
        if KEY in self.source.description:
            return list(self.source.description[KEY])
        generate_model(self.source, recording := Replay(self.source.shared_rng()))
        return recording.calls

    def _with(self, numbers: Array) -> Self:
        entries = map(plain_number, numbers.tolist())
        listed = [[next(entries) for _ in call] for call in self._calls]
        return replace(
            self, source=replace(self.source, description={**self.source.description, KEY: listed})
        )


def _cut(numbers: Any, decimals: int) -> tuple[Any, Any]:
    """Round to nearest, and towards zero: a number drawn from [0, 1) must not become 1."""
    return np.round(numbers, decimals), np.trunc(numbers * 10**decimals) / 10**decimals
