"""A certificate reads back as it was written."""

import numpy as np
import pytest

from harness.data.dataset import Dataset
from harness.proof.certificate import Certificate, read_certificate
from harness.proof.tree import Kind, Method, Step, Verdict
from harness.proof.writing import INLINE_ENTRIES, write_certificate


def read_back(step, data, folder):
    written = Certificate("case", "pca", {}, "sdp", 0, Verdict.TIGHT, 1e-6, 0, 1, 1, None, {"hard": step})
    certificate, stored = read_certificate(write_certificate(written, data, folder)[0])
    return certificate.witnesses["hard"], stored


@pytest.mark.parametrize("name", ["plain", 'caf\xe9 "\U0001f600"\n', "caf\udce9"], ids=ascii)
def test_every_number_keeps_its_bits_under_any_name(name, tmp_path):
    floats = np.frombuffer(np.random.default_rng(0).bytes(8 * INLINE_ENTRIES)).copy()
    floats[~np.isfinite(floats)] = 0.0
    floats[:4] = -0.0, 5e-324, 1e23, np.finfo(float).max
    arrays = {name: floats, "whole": np.array([2**63 - 1, -(2**63)]), "marks": np.array([True, False])}
    data = Dataset(np.ones((1, 1)), extras=arrays, name=name)
    step, stored = read_back(Step(Kind.BOUND, "sdp", arrays), data, tmp_path)
    assert stored.name == name
    for key, array in arrays.items():
        assert step.arrays[key].tobytes() == stored.extras[key].tobytes() == array.tobytes()


def test_a_deep_tree_keeps_its_leaf(tmp_path):
    step, depth = Step(Kind.BOUND, "sdp", {"level": np.array(0.1)}), 150
    for _ in range(depth):
        step = Step(Kind.EXHAUSTIVE, "", {}, "branch", Method.SPLIT, {"0": step})
    step, _ = read_back(step, Dataset(np.ones((1, 1))), tmp_path)
    for _ in range(depth):
        step = step.children["0"]
    assert step.arrays["level"] == 0.1


@pytest.mark.parametrize("number", [np.nan, np.inf])
def test_a_number_that_json_lacks_is_refused_but_such_a_name_is_not(number, tmp_path):
    data = Dataset(np.ones((1, 1)), name="NaN Infinity")
    with pytest.raises(ValueError, match="JSON"):
        read_back(Step(Kind.POINT, "sdp", method=Method.ESTIMATE, estimate=(0.0, number)), data, tmp_path)
    assert not list(tmp_path.iterdir())
    assert read_back(Step(Kind.POINT, "sdp"), data, tmp_path)[1].name == data.name
