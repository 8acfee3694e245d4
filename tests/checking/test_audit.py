import itertools
import pickle
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.cluster import KMeans, MiniBatchKMeans, SpectralClustering
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.metrics import pairwise_distances, pairwise_kernels
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import harness
from harness.errors import InputError
from harness.verify.folder import Result, verify

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:Graph is not"
)

RNG = np.random.default_rng(0)
TALL = RNG.standard_normal((60, 12)) * np.linspace(3, 1, 12) + 5
OTHER = RNG.standard_normal((60, 12)) * np.linspace(3, 1, 12) + 5
FEW = RNG.standard_normal((9, 2))
POINTS = RNG.standard_normal((40, 3))
CLASSES = np.where(POINTS[:, 0] + RNG.standard_normal(40) > 0, "yes", "no")
FRAME = pd.DataFrame(TALL[:, :4], columns=["id", "b", "c", "d"], index=pd.date_range("2020", periods=60))
SKETCH = {"svd_solver": "randomized", "iterated_power": 0, "n_oversamples": 1, "random_state": 0}


def partitions(count, k):
    for rest in itertools.product(range(k), repeat=count - 1):
        if len(set(labels := (0, *rest))) == k:
            yield np.array(labels)


def assert_encloses(given, value, optimum, slack=1e-12):
    assert given.objective == pytest.approx(value, rel=1e-9)
    assert (
        given.off_at_least - slack <= abs(value - optimum) / max(value, optimum) <= given.off_at_most + slack
    )
    assert given.proof == "rigorous"


@pytest.mark.parametrize(
    ("model", "matrix", "verdict"),
    [
        (PCA(3), TALL, "optimal"),
        (PCA(0.6, whiten=True), TALL, "optimal"),
        (PCA("mle"), TALL, "optimal"),
        (PCA(3, svd_solver="covariance_eigh"), TALL.astype(np.float32), "optimal"),
        (PCA(3), sparse.csc_matrix(TALL * (TALL > 5)), "optimal"),
        (PCA(3, **SKETCH), TALL, "not optimal"),
        (PCA(3, **SKETCH), TALL.T, "not optimal"),
        (PCA(3, **SKETCH), TALL * 1e-12, "not optimal"),
        (TruncatedSVD(3, algorithm="arpack"), TALL, "optimal"),
        (TruncatedSVD(3, n_iter=0, n_oversamples=1, random_state=0), sparse.csr_array(TALL.T), "not optimal"),
    ],
)
def test_fitted_components_are_held_against_the_svd(model, matrix, verdict):
    given = harness.check(model.fit(matrix), matrix).given
    dense = (matrix.toarray() if sparse.issparse(matrix) else matrix).astype(float)
    dense = dense - dense.mean(axis=0) if isinstance(model, PCA) else dense
    _, singular, right = np.linalg.svd(dense)
    components = model.components_.astype(float)
    captured = np.square(dense @ np.linalg.qr(components.T).Q).sum()
    assert given.verdict == verdict
    assert_encloses(given, captured, np.square(singular[: len(components)]).sum())
    for at, own in enumerate(components):
        sine = np.linalg.norm(own - (own @ right[at]) * right[at]) / np.linalg.norm(own)
        assert given.angle_at_least.iloc[at] - 1e-13 <= sine <= given.angle_at_most.iloc[at] + 1e-13
        assert given.angle_at_most.iloc[at] - given.angle_at_least.iloc[at] < 0.05 * sine + 1e-8


def test_a_wrong_small_component_is_the_headline_though_the_value_is_optimal():
    matrix = TALL[:, :3] * [1e6, 1, 1]
    model = PCA(2, svd_solver="full").fit(matrix)
    model.components_[1] = np.linalg.svd(model.components_)[2][2]
    checked = harness.check(model, matrix)
    assert checked.given.verdict == "optimal" and checked.given.angle_at_least["PC2"] > 0.9
    assert "its PC2 is off" in str(checked).splitlines()[0]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, np.float32])
def test_a_k_means_fit_is_held_against_enumeration_with_its_own_centres(form):
    points = FEW[:7].astype(np.float32).astype(float)
    optimum = min(
        sum(np.var(points[labels == at], axis=0).sum() * (labels == at).sum() for at in range(3))
        for labels in partitions(7, 3)
    )
    verdicts = set()
    for model in KMeans(3, n_init=20, random_state=0), KMeans(3, init=points[:3] * 0.1, max_iter=1):
        given = harness.check(model.fit(form(points)), form(points)).given
        offsets = zip(points.flat, model.cluster_centers_[model.labels_].astype(float).flat, strict=True)
        assert_encloses(given, float(sum((Fraction(a) - Fraction(b)) ** 2 for a, b in offsets)), optimum)
        verdicts.add(given.verdict)
    assert verdicts == {"optimal", "not optimal"}


def test_a_fit_with_the_best_labels_and_other_centres_is_not_optimal():
    points = np.array([[0.0], [1], [2], [10], [11]])
    model = KMeans(2, init=np.array([[0.0], [1.0]]), max_iter=1).fit(points)
    assert len(set(model.labels_[:3])) == len(set(model.labels_[3:])) == 1
    assert_encloses(harness.check(model, points).given, model.inertia_, 2.5)
    assert model.inertia_ > 3


@pytest.mark.parametrize(
    ("keys", "matrix"),
    [
        ({"gamma": 0.5}, FEW),
        ({"affinity": "nearest_neighbors", "n_neighbors": 4, "assign_labels": "discretize"}, FEW),
        ({"affinity": "precomputed"}, pairwise_kernels(FEW, metric="laplacian")),
        ({"affinity": "precomputed_nearest_neighbors", "n_neighbors": 4}, pairwise_distances(FEW)),
        (
            {
                "affinity": lambda a, b, width: np.exp(-abs(a - b).max() / width),
                "kernel_params": {"width": 2},
            },
            FEW,
        ),
    ],
)
def test_spectral_clustering_is_held_to_the_normalised_cut_of_its_own_graph(keys, matrix, tmp_path):
    model = SpectralClustering(2, random_state=0, **keys).fit(matrix)
    weights = sparse.csr_array(model.affinity_matrix_).toarray() * (1 - np.eye(9))

    def cut(labels):
        return sum(
            weights[labels == at][:, labels != at].sum() / weights[labels == at].sum() for at in (0, 1)
        )

    given = harness.check(model, matrix, out=tmp_path).given
    assert_encloses(given, cut(model.labels_), min(map(cut, partitions(9, 2))))
    assert given.verdict != "undecided" and {found.result for found in verify(tmp_path)} == {Result.HOLDS}


@pytest.mark.parametrize(
    ("keys", "form", "verdict"),
    [
        ({"kernel": "linear", "tol": 1e-9}, np.asarray, "optimal"),
        ({"kernel": "linear", "max_iter": 3}, sparse.csr_matrix, "not optimal"),
        ({"C": 10, "tol": 0.3}, np.asarray, "not optimal"),
        ({"gamma": "auto", "class_weight": {"no": 2, "yes": 2}, "tol": 1e-9}, sparse.csr_matrix, "optimal"),
        ({"kernel": "poly", "degree": 2, "coef0": 1, "tol": 0.1}, np.asarray, "not optimal"),
    ],
)
def test_an_svc_is_held_against_its_dual(keys, form, verdict):
    model = SVC(**keys).fit(form(POINTS), CLASSES)
    signs, penalty = np.where(CLASSES == "yes", 1, -1), model.C * model.class_weight_[0]
    gamma = 1 / 3 if model.gamma == "auto" else 1 / (3 * POINTS.var())
    settings = {"gamma": gamma, "degree": model.degree, "coef0": model.coef0}
    kernel = pairwise_kernels(POINTS, metric=model.kernel, filter_params=True, **settings)
    own = sparse.csr_array(model.dual_coef_).toarray()[0]
    losses = np.maximum(0, 1 - signs * model.decision_function(form(POINTS))).sum()
    value = own @ kernel[np.ix_(model.support_, model.support_)] @ own / 2 + penalty * losses
    a = cp.Variable(40, bounds=[0, penalty])
    dual = cp.sum(a) - cp.quad_form(cp.multiply(a, signs), cp.psd_wrap(kernel)) / 2
    optimum = cp.Problem(cp.Maximize(dual), [signs @ a == 0]).solve("CLARABEL")
    given = harness.check(model, form(POINTS), CLASSES).given
    assert_encloses(given, value, optimum, slack=1e-7)
    assert given.verdict == verdict


@pytest.mark.parametrize(("kernel", "shift"), [("linear", 0.5), ("linear", 3.0), ("rbf", 1.0)])
def test_an_svc_is_audited_from_its_own_multipliers_without_a_solver(kernel, shift, tmp_path):
    rng = np.random.default_rng(1)
    classes = rng.integers(2, size=1000 if kernel == "linear" else 60)
    points = rng.standard_normal((len(classes), 3)) + shift * classes[:, None]
    model = SVC(kernel=kernel, tol=0.05).fit(points, classes)
    checked = harness.check(model, points, classes, out=tmp_path)
    assert checked.solves[["solver", "status"]].to_numpy().tolist() == [["active_set", "solved"]]
    solved = harness.check("svm", points, labels=classes, kernel=kernel, solvers=["clarabel"]).verdicts
    assert checked.verdicts["lower"][0] == pytest.approx(solved["upper"][0], rel=1e-7)
    assert checked.verdict == "tight" and {found.result for found in verify(tmp_path)} == {Result.HOLDS}


def test_the_solver_takes_over_where_the_fit_does_not_lead_to_the_optimum(monkeypatch):
    monkeypatch.setattr("harness.problems.duality.svm.active_set.MOST_PIVOTS", 1)
    checked = harness.check(SVC(kernel="linear", max_iter=3).fit(POINTS, CLASSES), POINTS, CLASSES)
    assert (checked.verdict, checked.solves["solver"].iloc[-1]) == ("tight", "clarabel")


def test_a_frames_columns_are_taken_by_name_and_none_is_set_aside():
    frame = FRAME.assign(id=np.arange(60))
    checked = harness.check(PCA(2).fit(frame), frame.iloc[:, ::-1].assign(more="text"))
    assert checked.given.verdict == "optimal" and list(checked.solution.components) == list(frame)
    assert checked.solution.scores.index.equals(frame.index)


def test_a_pipeline_is_audited_on_what_its_last_step_sees_and_the_data_is_left_alone():
    model, frame = make_pipeline(StandardScaler(copy=False), PCA(2)).fit(FRAME.copy()), FRAME.copy()
    checked = harness.check(model, frame)
    assert checked.given.verdict == "optimal" and frame.equals(FRAME)
    assert checked.upper == pytest.approx(60 * np.linalg.eigvalsh(FRAME.corr())[-2:].sum())
    assert list(checked.solution.components) == list(FRAME) and checked.by_row.index.equals(FRAME.index)
    assert str(pickle.loads(pickle.dumps(checked))) == str(checked)


class Named(KMeans):
    def title(self):
        return "mine"


class Spherical(KMeans):
    def fit(self, X, y=None, sample_weight=None):
        return super().fit(X / np.linalg.norm(X, axis=1)[:, None])


def test_a_subclass_that_only_adds_is_audited():
    assert str(harness.check(Named(2, n_init=9, random_state=0).fit(FEW), FEW)).startswith(
        "Named: the fit is"
    )


def standardised(matrix):
    return StandardScaler().fit_transform(matrix)


def edited(matrix, row):
    return matrix + 3 * (np.arange(len(matrix)) == row)[:, None]


WEIGHTS = np.linspace(0.5, 1, 40)
REFUSALS = {
    "not fitted": lambda: (PCA(2), TALL),
    "is a class": lambda: (PCA, TALL),
    "third argument": lambda: ("pca", TALL, 2),
    "is not fitted": lambda: (make_pipeline(StandardScaler(), KMeans(2)), TALL),
    "give the array": lambda: (PCA(2).fit(TALL),),
    "12 columns, and the data has 11": lambda: (PCA(2).fit(TALL), TALL[:, 1:]),
    "60 rows, and this has 59": lambda: (PCA(2).fit(TALL), TALL[1:]),
    "the mean of column 1": lambda: (PCA(2).fit(TALL), OTHER),
    "copy=False": lambda: (PCA(2, copy=False, svd_solver="full").fit(matrix := TALL.copy()), matrix),
    "total variance": lambda: (PCA(2, **SKETCH).fit(standardised(TALL)), 2 * standardised(TALL)),
    "along component 1": lambda: (PCA(2).fit(standardised(TALL)), standardised(OTHER)),
    "along component": lambda: (TruncatedSVD(2).fit(TALL), TALL[:50]),
    "lacks: `b`": lambda: (PCA(2).fit(FRAME), FRAME.drop(columns="b")),
    "row 1, column 1: the value is missing [^;]*$": lambda: (PCA(2).fit(TALL), TALL * np.nan),
    "without `y`": lambda: (PCA(2).fit(POINTS), POINTS, CLASSES),
    "in this order": lambda: (KMeans(2).fit(POINTS), POINTS[::-1]),
    "`sample_weight`.*inertia": lambda: (KMeans(2).fit(POINTS, sample_weight=WEIGHTS), POINTS),
    "overrides `fit`": lambda: (Spherical(2).fit(POINTS), POINTS),
    "MiniBatchKMeans cannot": lambda: (MiniBatchKMeans(2).fit(POINTS), POINTS),
    "best_estimator_": lambda: (GridSearchCV(SVC(), {"C": [1]}, cv=2).fit(POINTS, CLASSES), POINTS, CLASSES),
    "affinity_matrix_": lambda: (SpectralClustering(2).fit(FEW), edited(FEW, 0)),
    "no neighbour": lambda: (SpectralClustering(2).fit(far := FEW + 99 * np.eye(9, 2)), far),
    "3 classes": lambda: (SVC().fit(POINTS, np.arange(40) % 3), POINTS, np.arange(40) % 3),
    "needs its classes": lambda: (SVC().fit(POINTS, CLASSES), POINTS),
    "`kernel` is `sigmoid`": lambda: (SVC(kernel="sigmoid").fit(POINTS, CLASSES), POINTS, CLASSES),
    "`coef0`": lambda: (SVC(kernel="poly", coef0=-1).fit(POINTS, CLASSES), POINTS, CLASSES),
    "`class_weight`": lambda: (SVC(class_weight={"no": 2}).fit(POINTS, CLASSES), POINTS, CLASSES),
    "`sample_weight`.*margin": lambda: (SVC().fit(POINTS, CLASSES, WEIGHTS), POINTS, CLASSES),
    "changed since": lambda: (SVC().fit(POINTS, CLASSES).set_params(C=5), POINTS, CLASSES),
    "support vectors are not": lambda: (SVC().fit(POINTS, CLASSES), POINTS + 1, CLASSES),
    "the other class": lambda: (SVC().fit(POINTS, CLASSES), POINTS, CLASSES[::-1]),
    "`classes_`": lambda: (SVC().fit(POINTS, CLASSES), POINTS, CLASSES == "yes"),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_what_cannot_be_audited_is_refused_by_name(cause):
    with pytest.raises(InputError, match=cause):
        harness.check(*REFUSALS[cause]())


@pytest.mark.parametrize("key", [{"k": 3}, {"preprocess": "standardize"}, {"columns": [1]}, {"scale": 2}])
def test_no_key_can_change_the_models_problem(key):
    with pytest.raises(InputError, match=f"`{next(iter(key))}` cannot be set"):
        harness.check(PCA(2).fit(TALL), TALL, **key)
