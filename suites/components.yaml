# Beyond plain components: where sparsity opens a gap, and ICA's directions proved to be the global extremes.
name: components
solvers: [native, scs]
cases:
  # A gap in one row: the optimum is 5, and the relaxation's is 50/9.
  - name: three-columns
    problem: sparse_pca
    data: {matrix: [[1, 1, 2]]}
    nonzeros: 2
    expect: gap

  # The report draws the loadings of a sweep's first instance.
  - name: wine
    problem: sparse_pca
    data: {dataset: wine}
    preprocess: standardize
    nonzeros: [5, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13]

  # The planted support is found once the spike stands out of the noise.
  - name: spike
    problem: sparse_pca
    data: {generator: sparse_spiked, rows: 100, cols: 20, support: 4, strength: [4, 2, 1, 0.5, 0.25]}
    nonzeros: 4
    repeats: 3

  - name: wine-subspace
    problem: sparse_subspace
    data: {dataset: wine}
    preprocess: standardize
    k: 2
    penalty: [0.4, 0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7]
    relative: true

  - name: spikes
    problem: sparse_subspace
    data: {generator: sparse_spiked, rows: 100, cols: 20, support: 4, spikes: 2}
    k: 2
    penalty: [0.1, 0.01, 0.03, 0.3]
    relative: true

  - name: two-heavy-sources
    problem: ica
    data: {generator: mixed_sources, rows: 2000, cols: 2, source: laplace}
    expect: tight

  - name: two-light-sources
    problem: ica
    data: {generator: mixed_sources, rows: 2000, cols: 2, source: uniform}
    expect: tight

  - name: six-sources
    problem: ica
    data: {generator: mixed_sources, rows: 5000, cols: 6, source: [laplace, uniform, mixed]}
    expect: tight

  - name: iris
    problem: ica
    data: {dataset: iris}
