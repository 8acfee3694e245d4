# The inputs on which solvers, roundings and proofs go wrong.
tolerance: 1e-9
solvers: [native, scs, clarabel]
cases:
  - name: tie
    problem: pca
    data: {generator: spectrum, rows: 12, cols: 8, decay: 0.7, tie_at: 2, tie_count: [2, 4], rotate: [false, true]}
    k: [2, 3]
  - name: near-tie
    problem: pca
    data: {generator: spectrum, rows: 20, cols: 12, decay: 0.8, tie_at: 3, tie_gap: [1e-4, 1e-8, 1e-12, 1e-15]}
    k: 3
  - name: zero
    problem: pca
    data: {matrix: [[0, 0, 0], [0, 0, 0], [0, 0, 0], [0, 0, 0]]}
    k: [1, 2, 3]
  - name: identity
    problem: pca
    data: {generator: spectrum, rows: 10, cols: 6, decay: 1, rotate: [false, true]}
    k: [1, 3]
  - name: k-equals-n
    problem: pca
    data: {generator: gaussian, rows: 12, cols: 6}
    k: 6
  - name: k-above-rank
    problem: pca
    data: {generator: low_rank, rows: 20, cols: 10, rank: [1, 3]}
    k: [4, 9]
  - name: wide
    problem: pca
    data: {generator: gaussian, rows: [1, 6], cols: 40}
    k: [1, 4, 10]
  - name: one-column
    problem: pca
    data: {generator: gaussian, rows: [1, 30], cols: 1}
    k: 1
  - name: scaled
    problem: pca
    data: {generator: gaussian, rows: 20, cols: 10, scale: [1e-140, 1e-70, 1e-12, 1, 1e12, 1e70, 1e140]}
    k: 3
  - name: ill-conditioned
    problem: pca
    data: {generator: ill_conditioned, rows: 30, cols: 15, condition: [1e4, 1e8, 1e16]}
    k: [2, 8]
  - name: indefinite
    problem: pca
    data: {matrix: [[1, 2, 0], [2, -3, 1], [0, 1, 2]], gram: true}
    k: [1, 2]
  - name: wine-unscaled
    problem: pca
    data: {dataset: wine}
    preprocess: [none, center]
    k: [2, 5]
  - name: breast-cancer-unscaled
    problem: pca
    data: {dataset: breast_cancer}
    k: [2, 10]
