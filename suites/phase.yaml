# Where tightness breaks: k-means against separation, spectral clustering on the block model.
# Up to 16 points can be enumerated, which is the evidence that a gap needs.
solvers: [native]
cases:
  - name: separation
    problem: kmeans
    data:
      generator: balls
      rows: 16
      cols: 4
      clusters: 2
      separation: [0.5, 0.75, 1, 1.25, 1.5, 1.75, 2, 2.25, 2.5, 3]
    k: 2
    relaxation: sdp
    repeats: 100
  - name: block-model
    problem: spectral_clustering
    data:
      generator: block_model
      rows: 16
      clusters: 2
      inside: [0.7, 0.8, 0.9, 1]
      between: [0.05, 0.1, 0.15, 0.2, 0.3, 0.4]
    k: 2
    cut: ratio
    relaxation: sdp
    repeats: 50
