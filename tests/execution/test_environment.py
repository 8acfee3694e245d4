import pytest

from harness.execution import environment


@pytest.fixture
def container(tmp_path, monkeypatch):
    monkeypatch.setattr(environment, "CONTROL_GROUP", tmp_path)
    monkeypatch.setattr(environment.os, "sched_getaffinity", lambda _: range(16), raising=False)
    return tmp_path


@pytest.mark.parametrize(
    ("cpu", "memory", "threads", "memory_mb", "jobs"),
    [
        ("max 100000", "max", 1, 1, 16),
        ("max 100000", "max", 4, 1, 4),
        ("300000 100000", "max", 1, 1, 3),
        ("50000 100000", "max", 2, 1, 1),
        ("max 100000", str(500 * 2**20), 1, 100, 5),
        ("max 100000", str(500 * 2**20), 1, 4096, 1),
    ],
)
def test_default_jobs_fit_the_cores_and_the_memory(container, cpu, memory, threads, memory_mb, jobs):
    (container / "cpu.max").write_text(cpu)
    (container / "memory.max").write_text(memory)
    assert environment.default_jobs(threads, memory_mb) == jobs


def test_a_solver_of_many_instances_is_asked_for_its_version_once(monkeypatch):
    asked = []
    monkeypatch.setattr(
        type(environment.SOLVERS["scs"]), "version", lambda self: asked.append(self.name) or "1"
    )
    assert environment.software(["scs"] * 100).solvers == {"scs": "1"}
    assert asked == ["scs"]
