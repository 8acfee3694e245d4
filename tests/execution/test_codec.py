from contextlib import closing

import numpy as np
import pytest
from scipy.sparse import csr_array

from harness.data.dataset import Dataset, Layout
from harness.execution.codec import decode, decode_data, decode_outcome, encode, encode_data
from harness.forms.solution import Claim
from harness.proof.evidence import Evidence, Exhibit, Outcome, Reading, Status, Style
from harness.proof.tree import Kind, Part
from harness.running import store


def test_an_outcome_comes_back_bit_for_bit():
    witness = {
        "level": np.array(5e-324),
        "basis": np.arange(6.0).reshape(2, 3).T,
        "none": np.zeros((0, 4), int),
    }
    reading = Reading(
        Claim.LIMIT, np.float64(0.1) * 3, float("inf"), measures={"rank": np.int64(2), "a": "b"}
    )
    evidence = Evidence(Kind.BOUND, -1e300, 1 / 3, True, witness, Part(2, "x"))
    exhibit = Exhibit("t", Style.BARS, {"s": np.ones(2)}, ticks=("a", "b\n"))
    back = decode_outcome(encode(Outcome((evidence,), (reading,), {}, (exhibit,), Status.TIMEOUT, "é")))
    assert back.readings == (reading,) and back.readings[0].claimed is Claim.LIMIT
    assert back.failure is Status.TIMEOUT and back.message == "é" and back.exhibits[0].ticks == exhibit.ticks
    assert vars(back.evidence[0]) | {"witness": None} == vars(evidence) | {"witness": None}
    for name, values in witness.items():
        np.testing.assert_array_equal(back.evidence[0].witness[name], values, strict=True)


def test_sparse_data_keeps_its_digest_and_names():
    data = Dataset(
        csr_array(np.eye(3)), Layout.GRAPH, extras={"labels": np.arange(3)}, row_names=("a", "b", "c")
    )
    back = decode_data(encode_data(data))
    assert (back.digest, back.header()) == (data.digest, data.header())


def test_objects_are_neither_written_nor_read():
    with pytest.raises(TypeError, match="cannot be stored"):
        encode(np.array([print]))
    with pytest.raises(ValueError):
        decode(encode(np.zeros(1)).replace(b"<f8", b"|O"))


def test_the_store_joins_a_value_of_several_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "CHUNK_BYTES", 4)
    with closing(store.Store(tmp_path / "store", "code")) as entries:
        entries.put("key", bytes(range(99)))
        entries.put("key", bytes(range(50)))
    with closing(store.Store(tmp_path / "store", "code")) as entries:
        assert entries["key"] == bytes(range(50))
