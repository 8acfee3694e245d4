from harness.contract import check_contract


def test_the_three_problems_keep_the_contract():
    spiked = {"generator": "sparse_spiked", "rows": 30, "cols": 6, "support": 3}
    cases = [
        {"problem": "sparse_pca", "data": spiked, "nonzeros": 3},
        {"problem": "sparse_subspace", "data": spiked, "k": 2, "penalty": 5},
        {"problem": "ica", "data": {"generator": "mixed_sources", "rows": 200, "cols": 3}},
    ]
    check_contract({"solvers": ["native"], "cases": cases})
