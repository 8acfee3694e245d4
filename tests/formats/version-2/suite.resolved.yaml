name: version-2
solvers:
- name: native
  accuracy: 1.0e-08
  options: {}
  required: false
tolerance: 1.0e-06
absolute_tolerance: 0.0
limits: {seconds: 60.0, memory_mb: 4096.0}
threads: 1
timing_repeats: 1
seed: 0
fail_on: [crashed, failed, wrong]
shift: 0.01
plugins: [box.py]
cases:
- problem: pca
  name: pca
  data: {generator: gaussian, rows: 260, cols: 4}
  preprocess: standardize
  k: 2
  relaxation: [sdp]
  expect: {sdp: tight}
  repeats: 1
- problem: pca
  name: wide
  data: {generator: sparse, rows: 4, cols: 9, density: 0.4}
  preprocess: center
  k: 2
  relaxation: [sdp]
  expect: {sdp: tight}
  repeats: 1
- problem: kmeans
  name: ladder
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
  name: apart
  data: {generator: balls, rows: 12, separation: 8}
  k: 2
  restarts: 10
  relaxation: [sdp]
  expect: {sdp: any}
  repeats: 1
- problem: kmeans
  name: far
  data:
    matrix:
    - [0]
    - [2]
    - [3]
    - [5]
    - [1000000000000.0]
  k: 3
  restarts: 10
  relaxation: [sdp, cuts]
  expect: {sdp: any, cuts: any}
  repeats: 1
- problem: kmeans
  name: one
  data:
    matrix:
    - [0]
    - [2]
    - [3]
  k: 1
  restarts: 10
  relaxation: [sdp]
  expect: {sdp: any}
  repeats: 1
- problem: kmeans
  name: plane
  data: {generator: gaussian, rows: 6, cols: 2}
  k: 2
  restarts: 10
  relaxation: [spectral]
  expect: {spectral: any}
  repeats: 1
- problem: kmeans
  name: pieces
  data:
    matrix:
    - [0]
    - [2]
    - [3]
    - [5]
    - [1]
    - [4]
    - [6]
    - [7]
    - [9]
    - [8]
    - [2.5]
    - [3.5]
    - [4.5]
    - [5.5]
    - [6.5]
    - [1.5]
    - [0.5]
    - [7.5]
  k: 2
  restarts: 10
  relaxation: [spectral, sdp]
  expect: {spectral: any, sdp: any}
  repeats: 1
- problem: spectral_clustering
  name: graph
  data: {generator: balls, rows: 8, separation: 2}
  k: 2
  restarts: 10
  cut: ratio
  affinity: null
  neighbors: 3
  gamma: null
  relaxation: [sdp]
  expect: {sdp: any}
  repeats: 1
- problem: sparse_pca
  name: sparse
  data:
    matrix:
    - [1, 1, 2]
  nonzeros: 2
  relaxation: [sdp]
  expect: {sdp: any}
  repeats: 1
- problem: sparse_subspace
  name: zero
  data:
    matrix:
    - [1, 0]
    - [0, 0.5]
  k: 1
  penalty: 1.0
  relative: false
  relaxation: [sdp]
  expect: {sdp: any}
  repeats: 1
  absolute_tolerance: 1.0e-09
- problem: ica
  name: ica
  data: {generator: mixed_sources, rows: 40, cols: 2}
  components: null
  relaxation: [sdp]
  expect: {sdp: any}
  repeats: 1
- problem: svm
  name: svm
  data: {generator: gaussian_mixture, rows: 8}
  C: 1.0
  kernel: [linear, rbf]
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
  name: histogram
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
  name: lp
  data:
    program:
      maximize: x + y
      subject_to: [3x <= 1, y <= 0.1]
  relaxation: [dual]
  expect: {dual: any}
  repeats: 1
  solvers:
  - name: highs
    label: highs
    accuracy: 1.0e-08
    options: {}
    required: false
- problem: lp
  name: infeasible
  data:
    program:
      minimize: x
      subject_to: [x >= 1, x <= 0]
  relaxation: [dual]
  expect: {dual: infeasible}
  repeats: 1
  solvers:
  - name: highs
    label: highs
    accuracy: 1.0e-08
    options: {}
    required: false
- problem: lp
  name: unbounded
  data:
    program:
      maximize: x
      subject_to: [x >= 1]
  relaxation: [dual]
  expect: {dual: unbounded}
  repeats: 1
  solvers:
  - name: highs
    label: highs
    accuracy: 1.0e-08
    options: {}
    required: false
- problem: qp
  name: qp
  data:
    program:
      minimize: x^2 + y^2
      subject_to: [x + 2y >= 1]
  relaxation: [dual]
  expect: {dual: any}
  repeats: 1
  solvers:
  - name: clarabel
    label: clarabel
    accuracy: 1.0e-08
    options: {}
    required: false
- problem: box
  name: box
  relaxation: [shor, diagonal]
  expect: {shor: any, diagonal: any}
  repeats: 1
  solvers:
  - name: clarabel
    label: clarabel
    accuracy: 1.0e-08
    options: {}
    required: false
