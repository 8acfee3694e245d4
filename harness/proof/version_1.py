"""Certificates of version 1, whose steps are told apart by the names of their arrays."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from harness.arrays import Array, Arrays, digest
from harness.proof.tree import Kind, Method, Step

KMEANS_RULES = {
    (Kind.BOUND, "roots"): "separation",
    (Kind.BOUND, "scatter_factor"): "scatter",
    (Kind.RELAXED, "axes"): "axes",
}


def upgraded(problem: str, component: int, witnesses: Mapping[str, Step]) -> dict[str, Any]:
    """Return a certificate's `given` and `witnesses`, read as plain leaves, as version 2 has them."""
    settings = [_under("given", step.arrays) for step in witnesses.values()]
    given = settings[0] if settings else {}
    if len(set(map(digest, settings))) > 1 or given.pop("number", 0) != component:
        raise ValueError("its witnesses speak of different components")
    return {"given": given, "witnesses": {name: _typed(step, problem) for name, step in witnesses.items()}}


def _typed(step: Step, problem: str) -> Step:
    arrays = {name: values for name, values in step.arrays.items() if not name.startswith("given.")}
    if problem == "ica" and step.kind is Kind.BOUND:
        signs = {sign: Step(Kind.BOUND, sign, _under(sign, arrays)) for sign in ("heavy", "light")}
        return Step(Kind.BOUND, step.relaxation, {}, "signs", Method.SPLIT, signs)
    if step.kind is Kind.BOUND and not arrays:
        return replace(step, rule="trivial")
    if problem == "kmeans" and step.kind is Kind.EXHAUSTIVE and "pieces" in arrays:
        return _sum_over_pieces(step)
    rules = (rule for (kind, name), rule in KMEANS_RULES.items() if kind is step.kind and name in arrays)
    return replace(step, arrays=arrays, rule=next(rules, "") if problem == "kmeans" else "")


def _sum_over_pieces(step: Step) -> Step:
    """A piece that had no bound counted zero, so its points now belong to none."""
    pieces = step.arrays["pieces"]
    own = {str(number): _under(str(number), step.arrays) for number in np.unique(pieces)}
    bounds = {number: Step(Kind.BOUND, "sdp", arrays) for number, arrays in own.items() if arrays}
    pieces = np.where(np.isin(pieces, [int(number) for number in bounds]), pieces, -1)
    return Step(Kind.EXHAUSTIVE, step.relaxation, {"pieces": pieces}, "pieces", Method.SUM, bounds)


def _under(prefix: str, arrays: Arrays) -> dict[str, Array]:
    start = f"{prefix}."
    return {name.removeprefix(start): values for name, values in arrays.items() if name.startswith(start)}
