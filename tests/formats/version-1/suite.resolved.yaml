name: version-1
solvers:
- name: native
  accuracy: 1.0e-08
  options: {}
  required: false
tolerance: 1.0e-06
limits: {seconds: 60.0, memory_mb: 4096.0}
threads: 1
timing_repeats: 1
seed: 0
fail_on: [crashed, failed, wrong]
shift: 0.01
plugins: []
cases:
- problem: pca
  data: {generator: gaussian, rows: 260, cols: 4}
  preprocess: standardize
  k: 2
  relaxation: [sdp]
  expect: {sdp: tight}
  repeats: 1
- problem: pca
  data: {generator: sparse, rows: 4, cols: 9, density: 0.4}
  preprocess: center
  k: 2
  relaxation: [sdp]
  expect: {sdp: tight}
  repeats: 1
- problem: kmeans
  data:
    matrix:
    - [0]
    - [2]
    - [3]
    - [5]
  k: 2
  restarts: 10
  relaxation: [spectral, sdp, cuts]
  expect: {spectral: any, sdp: any, cuts: any}
  repeats: 1
- problem: kmeans
  data: {generator: balls, rows: 20, separation: 8}
  k: 2
  restarts: 10
  relaxation: [sdp]
  expect: {sdp: any}
  repeats: 1
- problem: spectral_clustering
  data: {generator: block_model, rows: 8, between: 0.3}
  k: 2
  restarts: 10
  cut: normalized
  affinity: null
  neighbors: null
  gamma: null
  relaxation: [sdp, cuts]
  expect: {sdp: any, cuts: any}
  repeats: 1
- problem: sparse_pca
  data:
    matrix:
    - [1, 1, 2]
  nonzeros: 2
  relaxation: [sdp]
  expect: {sdp: any}
  repeats: 1
- problem: sparse_subspace
  data: {generator: gaussian, rows: 8, cols: 4}
  k: 2
  penalty: 1.0
  relative: false
  relaxation: [sdp]
  expect: {sdp: any}
  repeats: 1
- problem: ica
  data: {generator: mixed_sources, rows: 40, cols: 2}
  components: null
  relaxation: [sdp]
  expect: {sdp: any}
  repeats: 1
- problem: svm
  data: {generator: gaussian_mixture, rows: 12}
  C: 1.0
  kernel: linear
  gamma: scale
  degree: 3
  coef0: 0.0
  relaxation: [dual]
  expect: {dual: tight}
  repeats: 1
  solvers:
  - name: clarabel
    label: clarabel
    accuracy: 1.0e-08
    options: {}
    required: false
- problem: histogram
  counts: [3.0, 0.0, 5.0]
  relaxation: [dual]
  expect: {dual: tight}
  repeats: 1
  solvers:
  - name: clarabel
    label: clarabel
    accuracy: 1.0e-08
    options: {}
    required: false
- problem: lp
  data:
    program:
      minimize: x + 3y
      subject_to: [x + y >= 1, x >= 0, y >= 0]
  relaxation: [dual]
  expect: {dual: any}
  repeats: 1
  solvers:
  - name: highs
    label: highs
    accuracy: 1.0e-08
    options: {}
    required: false
