# k-means and graph cuts: where each rung of the ladder is tight, and where it is not.
name: clustering
solvers: [native, scs]
cases:
  # The optimal k-means clustering cuts straight across the rings: compare `recovery` in solves.csv.
  - name: rings-kmeans
    problem: kmeans
    data: {generator: rings, rows: 60, noise: 0.1}
    k: 2
    relaxation: [spectral, sdp, cuts]
    solvers: [native]

  # The same points as a graph: the optimal cut parts the rings.
  - name: rings-spectral
    problem: spectral_clustering
    data: {generator: rings, rows: 60, noise: 0.1}
    k: 2
    affinity: rbf
    gamma: 1
    cut: normalized
    relaxation: [spectral, sdp, cuts]
    solvers: [native]

  - name: iris
    problem: kmeans
    data: {dataset: iris}
    k: 3
    relaxation: [spectral, sdp, cuts]
    solvers: [native]
    expect: {spectral: gap, sdp: gap, cuts: tight}

  - name: separated-balls
    problem: kmeans
    data: {generator: balls, rows: 60, cols: 2, clusters: 3, separation: 4}
    k: 3
    relaxation: [spectral, sdp]
    expect: {spectral: gap, sdp: tight}

  # Small enough to enumerate, so no verdict is left undecided. Lloyd gets one start, as in scikit-learn.
  - name: overlapping-clouds
    problem: kmeans
    data: {generator: gaussian_mixture, rows: 14, cols: 2, clusters: 3, separation: [1, 3, 6]}
    k: 3
    restarts: 1
    relaxation: [spectral, sdp, cuts]
    repeats: 4

  - name: line
    problem: kmeans
    data: {matrix: [[0], [2], [3], [5]]}
    k: 2
    expect: gap

  - name: karate
    problem: spectral_clustering
    data: {dataset: karate}
    k: 2
    cut: [ratio, normalized]
    relaxation: [spectral, sdp, cuts]
    expect: {spectral: gap, sdp: gap, cuts: tight}

  - name: moons
    problem: spectral_clustering
    data: {generator: moons, rows: 80, noise: 0.07}
    k: 2
    affinity: rbf
    gamma: 20
    relaxation: [spectral, sdp, cuts]
    solvers: [native]

  - name: blocks
    problem: spectral_clustering
    data: {generator: block_model, rows: 30, clusters: 3, inside: 0.8, between: [0.05, 0.1, 0.15, 0.2]}
    k: 3
    relaxation: [spectral, sdp, cuts]
    solvers: [native]

  - name: five-thousand
    problem: kmeans
    data: {generator: balls, rows: 5000, cols: 3, clusters: 4, separation: 4}
    k: 4
    solvers: [native]
    expect: tight
