"""The objectives by their definitions, in exact fractions, and their optima by trying every partition."""

from fractions import Fraction

import numpy as np

from harness.problems import PROBLEMS
from harness.proof.floating import FloatBall
from tests.support import as_dataset

LADDER = ("spectral", "sdp", "cuts")


def exact(values):
    return np.frompyfunc(Fraction, 1, 1)(np.asarray(values, dtype=float))


def partitions(count, k, labels=(0,)):
    if len(labels) == count:
        if max(labels) == k - 1:
            yield np.array(labels)
        return
    for label in range(min(max(labels) + 2, k)):
        yield from partitions(count, k, (*labels, label))


def sum_of_squares(points, labels):
    clusters = (exact(points)[labels == label] for label in set(labels))
    return sum(((cluster - cluster.sum(axis=0) / len(cluster)) ** 2).sum() for cluster in clusters)


def cut_value(weights, labels, cut):
    weights, total = exact(weights), 0
    for inside in (labels == label for label in set(labels)):
        divisor = int(inside.sum()) if cut == "ratio" else weights[inside].sum()
        total += Fraction(weights[inside][:, ~inside].sum()) / divisor
    return total


def optimum(objective, count, k):
    return min(objective(labels) for labels in partitions(count, k))


def path(count):
    return np.eye(count, k=1) + np.eye(count, k=-1)


def built(problem, data, ball=FloatBall, **keys):
    kind = PROBLEMS[problem]
    parameters = kind.parameter_model.model_validate(keys)
    made = kind(kind.prepare(as_dataset(data), parameters), parameters, ball)
    made.validate()
    return made


def by_rung(judged):
    return {row["relaxation"]: row for row in judged.verdicts}


def verdicts(judged):
    return [row["verdict"] for row in judged.verdicts]
