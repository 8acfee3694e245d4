"""What a run may replace in its folder, and what it lets out."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import harness
from harness.report.comparison import compare
from harness.results.folder import DATABASE, MANIFEST
from harness.results.layout import LEDGERS, recognised
from harness.running.publication import without_folders
from tests.running.suites import FAULTS, case, faulty, files_of, suite

PROJECT = Path(__file__).parents[2]
CHATTY_PLUGIN = """
import os
from harness.plugin import register_solver
from harness.solvers.protocol import Solver

@register_solver
class Chatty(Solver):
    name = "chatty"

    def version(self):
        return f"1 ({__file__})"

    def solve(self, form, settings, start=None):
        if settings.options:
            print("loaded", os.__file__, "from", __file__, flush=True)
            os._exit(1)
        open(__file__ + ".licence")
"""


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    """A run with its report, of files named by absolute paths and a solver that prints and raises them."""
    home = tmp_path_factory.mktemp("private") / "Ada Lovelace"
    home.mkdir()
    (home / "table.csv").write_text("1,2\n3,1\n0,5\n")
    (home / "chatty.py").write_text(CHATTY_PLUGIN)
    solvers = ["native", "chatty", {"name": "chatty", "label": "dying", "options": {"die": True}}]
    cases = [case(data={"file": str(home / "table.csv")}, k=1)]
    content = suite(*solvers, cases=cases, plugins=[str(home / "chatty.py")])
    return harness.run(content, home.with_name("out"), jobs=1).folder


@pytest.fixture
def out(reported, tmp_path):
    return shutil.copytree(reported, tmp_path / "out")


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in sorted((folder / ".store").iterdir()))


@pytest.mark.parametrize(
    "name", ["report.md", "solves.csv", "run.json", "tables/solvers.tex", "certificates"]
)
def test_a_file_that_no_run_wrote_is_refused_before_any_solve(run, calls, tmp_path, name):
    theirs = tmp_path / "out" / name
    theirs.parent.mkdir(parents=True)
    theirs.write_text("{}")
    with pytest.raises(harness.InputError, match=f"{name} would be overwritten"):
        run(suite(), fresh=True, report=True)
    assert files_of(tmp_path / "out") == {name: b"{}"} and not calls()


@pytest.mark.parametrize("pattern", ["report.tex", "figures/*.pdf", "verdicts.csv", "certificates/*.json"])
def test_an_edited_file_is_refused_before_any_solve(run, calls, out, pattern):
    edited = next(out.glob(pattern))
    edited.write_bytes(edited.read_bytes() + b"mine")
    before = files_of(out)
    with pytest.raises(
        harness.InputError, match=f"{edited.name} would be overwritten, but it has been edited"
    ):
        run(suite(), report=True)
    assert files_of(out) == before and not calls()


@pytest.mark.parametrize("command", ["run", "check"])
def test_stale_files_go_and_the_users_stay(run, out, tmp_path, command):
    theirs = dict.fromkeys(["suite.yaml", "certificates/mine.json", "figures/mine.png", "report.md"], b"mine")
    for name, content in theirs.items():
        (out / name).write_bytes(content)
    for folder in (out, tmp_path / "clean"):
        run(suite(), out=folder) if command == "run" else harness.check("pca", np.eye(3), k=1, out=folder)
    assert files_of(out).keys() == files_of(tmp_path / "clean").keys() | theirs.keys()
    assert theirs.items() <= files_of(out).items()
    assert b"table.csv" not in stored_bytes(out) if command == "run" else not (out / DATABASE).exists()


@pytest.mark.parametrize("fresh", [False, True])
def test_bad_data_stops_the_run_before_any_solve_and_loses_nothing(run, calls, tmp_path, fresh):
    run(suite())
    before = files_of(tmp_path / "out")
    with pytest.raises(harness.InputError, match="k is 30"):
        run(suite(cases=[case(repeats=3), case(k=[30, 40])]), fresh=fresh)
    assert files_of(tmp_path / "out") == before
    run(suite())
    assert len(calls()) == 1


def test_a_checkout_of_the_tables_and_the_manifest_leaves_the_ignored_files_ours(run, tmp_path):
    out = run(suite("native")).folder
    committed = {name: text for name, text in files_of(out).items() if not name.startswith("certificates/")}
    run(suite("native", tolerance=1e-5, cases=[case(repeats=2)]))
    for name, text in committed.items():
        (out / name).write_bytes(text)
    run(suite("native"))
    assert files_of(out).keys() == files_of(run(suite("native"), out=tmp_path / "clean").folder).keys()


def test_a_refused_first_run_leaves_only_what_was_there(run, tmp_path):
    theirs = tmp_path / "out" / ".store" / "mine"
    theirs.parent.mkdir(parents=True)
    theirs.touch()
    with pytest.raises(harness.InputError, match="k is 30"):
        run(suite(cases=[case(k=30)]))
    assert set((tmp_path / "out").rglob("*")) == {theirs, theirs.parent}


def test_damaged_data_is_loaded_again_and_old_data_is_erased(run, calls, tmp_path):
    table, database = tmp_path / "table.npy", tmp_path / "out" / DATABASE
    old, new = np.random.default_rng(0).standard_normal((2, 2000, 4))
    np.save(table, old)

    def upper(k, *solvers):
        cases = [case(data={"file": str(table)}, k=k, preprocess="none")]
        return run(suite(*solvers, cases=cases)).verdicts.upper[0]

    upper(1)
    content, size = database.read_bytes(), database.stat().st_size
    rows = [row.tobytes() for row in old[1000:1002] if row.tobytes() in content]  # a page may end inside one
    database.write_bytes(content.replace(rows[0], bytes(32)))
    assert upper(2, "native") == pytest.approx(np.linalg.eigvalsh(old.T @ old)[-2:].sum(), rel=1e-8)
    upper(1)
    assert len(calls()) == 1, "the solves of data still in use are kept"
    np.save(table, new)
    upper(1)
    left = stored_bytes(tmp_path / "out")
    assert not any(row.tobytes() in left for row in old) and len(left) < size + old.nbytes / 2


def test_nothing_published_holds_an_absolute_path(reported):
    messages = harness.load(reported).solves.set_index("solver").message
    assert "'chatty.py.licence'" in messages["chatty"] and "loaded os.py from chatty.py" in messages["dying"]
    for name, content in files_of(reported).items():
        for private in (reported.parent.name, "Lovelace", os.path.dirname(os.__file__), str(PROJECT)):
            assert private.encode() not in content, name


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("/gone/away/plugin.py:7: ValueError: x", "plugin.py:7: ValueError: x"),
        ("cannot open '/a/b/c.so', nor (/d/e.so)", "cannot open 'c.so', nor (e.so)"),
        ("PATH=/a/bin:/b/sbin; see file:///a/b.txt", "PATH=bin:sbin; see file://b.txt"),
        (f"{FAULTS} is not open for read/write", "faults.py is not open for read/write"),
        *[
            (text, text)
            for text in ("sdp/scs: 1/2/3, (a)/b/c or x / y / z", "https://a.org/b/c ./a/b ../c/d")
        ],
    ],
)
def test_a_message_loses_its_folders_and_nothing_else(text, public):
    assert without_folders(text) == public


def test_a_copy_without_hidden_files_is_recognised_whole(out):
    (out / MANIFEST).unlink()
    assert recognised(out) == files_of(out).keys()


@pytest.mark.parametrize("name", ["report.md", "report.tex", "report.html", "tables/solvers.tex"])
def test_a_file_listed_by_the_first_release_is_the_users_once_replaced_or_edited(out, name):
    (out / MANIFEST).unlink()
    (out / LEDGERS[0]).write_text(f"{name}\n")
    original, written = (out / name).read_text("utf-8"), (out / "run.json").stat().st_mtime
    for text, later in (
        (original, 0),
        ("mine", 0),
        (original + "mine\n", 0),
        (re.sub("1", "2", original), 600),
    ):
        (out / name).write_text(text, "utf-8")
        os.utime(out / name, (written + later,) * 2)
        assert (name in recognised(out)) == (text == original)


@pytest.mark.parametrize("earlier", ["tests/formats/version-1", "results/published/smoke"])
def test_a_folder_without_a_manifest_is_compared_and_run_into(run, tmp_path, earlier):
    out = shutil.copytree(PROJECT / earlier, tmp_path / "out", copy_function=shutil.copy)
    old = harness.load(out)
    assert not compare(old, old).regressions and set(old.verdicts.absolute_tolerance) == {0}
    run(suite(faulty()))
    assert files_of(out).keys() == files_of(run(suite(faulty()), out=tmp_path / "clean").folder).keys()
