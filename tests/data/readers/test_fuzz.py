"""Damaged text is read or refused by the parser itself: nothing else is raised, and nothing hangs."""

import random

import numpy as np
import pytest

from harness.errors import InputError

SAMPLES = {
    "a.csv": 'Title\n# note\n,a,"b c",id\nx,1.5,"2,000",7\ny,-3,NA,8\nz,4e2,5%,9\nTotal,398.5,2000,\n',
    "a.tsv": "1,5\t2\t3\n4\t5,25\t6\n7\t8\ttrue\n",
    "a.txt": "2019 2020 2021\n1 2 3\n4 5 6\n",
    "a.edges": 'source,target,weight\n1,2,0.5\n2,3,1\n"a b",3,2\n',
    "b.edges": "% bip\n3 2\n1 2 {'weight': 2}\n2 3 {}\n",
    "a.col": "c toy\np edge 3 2\ne 1 2\ne 2 3\n",
    "a.tsp": "NAME: a\nDIMENSION: 2\nNODE_COORD_SECTION\n1 0 1.5\n2 3 4\nEOF\n",
}
PIECES = [
    *'\n\r\t ,;|"#%.-e019{}x',
    "",
    "\n\n",
    "1 " * 50,
    "9" * 30,
    "nan",
    "1e999",
    "²",
    "\u2212",
    "sep=;\n",
]
ROUNDS = 60


def damaged(text, rng):
    for _ in range(rng.randint(1, 5)):
        start = rng.randrange(len(text) + 1)
        text = text[:start] + rng.choice(PIECES) + text[start + rng.choice([0, 0, 1, 2, 9]) :]
    return text


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_text_is_read_or_refused_in_our_own_words(saved, name):
    rng, outcomes = random.Random(name), set()
    for _ in range(ROUNDS):
        contents = damaged(SAMPLES[name], rng)
        try:
            outcomes.add(bool(np.isfinite(saved(contents, name, missing="drop").stored()).all()))
        except InputError as error:
            assert "cannot be read as" not in str(error), contents
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
