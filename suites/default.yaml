# Is the SDP relaxation of PCA tight? Random, real and hard matrices, in about a minute.
tolerance: 1e-9
solvers: [native, scs, clarabel, mosek]   # mosek is skipped without a licence
cases:
  # Random matrices
  - name: gaussian
    problem: pca
    data: {generator: gaussian, rows: 80, cols: [10, 20, 30, 40]}
    k: [1, 3]
    repeats: 3
  - name: low-rank
    problem: pca
    data: {generator: low_rank, rows: 60, cols: 30, rank: 4, noise: [0.01, 0.5]}
    k: 4
    repeats: 2
  - name: spiked
    problem: pca
    data: {generator: spiked, rows: 100, cols: 30, spikes: 3, strength: [1, 10]}
    k: 3
    repeats: 2
  - name: decay
    problem: pca
    data: {generator: spectrum, rows: 50, cols: 25, decay: [0.7, 0.95]}
    k: 5
  - name: sparse
    problem: pca
    data: {generator: sparse, rows: 200, cols: 30, density: 0.05}
    k: 3
    repeats: 2
  - name: gaussian-large
    problem: pca
    data: {generator: gaussian, rows: 800, cols: [100, 200, 400]}
    k: 5
    solvers: [native, scs]   # interior-point methods need memory like n^4

  # Real data
  - name: iris
    problem: pca
    data: {dataset: iris}
    preprocess: standardize
    k: [1, 2]
  - name: wine
    problem: pca
    data: {dataset: wine}
    preprocess: standardize
    k: [2, 5]
  - name: breast-cancer
    problem: pca
    data: {dataset: breast_cancer}
    preprocess: standardize
    k: [2, 10]
  - name: diabetes
    problem: pca
    data: {dataset: diabetes}
    preprocess: standardize
    k: 3
  - name: digits
    problem: pca
    data: {dataset: digits}
    k: 10
  - name: photograph
    problem: pca
    data: {dataset: photograph}
    k: 5
    solvers: [native, scs]

  # Hard cases; suites/hard.yaml has many more
  - name: tie
    problem: pca
    data: {matrix: [[3, 0, 0, 0], [0, 2, 0, 0], [0, 0, 2, 0], [0, 0, 0, 1]], gram: true}
    k: 2
  - name: near-tie
    problem: pca
    data: {generator: spectrum, rows: 30, cols: 15, decay: 0.8, tie_at: 3, tie_gap: 1e-9}
    k: 3
  - name: k-above-rank
    problem: pca
    data: {generator: low_rank, rows: 30, cols: 15, rank: 2}
    k: 4
  - name: ill-conditioned
    problem: pca
    data: {generator: ill_conditioned, rows: 40, cols: 20, condition: 1e8}
    k: 3
  - name: scaled
    problem: pca
    data: {generator: gaussian, rows: 20, cols: 10, scale: [1e-12, 1e12]}
    k: 3
  - name: wine-unscaled
    problem: pca
    data: {dataset: wine}
    k: 5
