# A few seconds: is the installation sound?
tolerance: 1e-9
solvers: [native, scs, clarabel]
cases:
  - name: gaussian
    problem: pca
    data: {generator: gaussian, rows: 20, cols: [6, 10]}
    k: [1, 3]
  - name: iris
    problem: pca
    data: {dataset: iris}
    preprocess: standardize
    k: 2
  - name: tie
    problem: pca
    data: {matrix: [[3, 0, 0, 0], [0, 2, 0, 0], [0, 0, 2, 0], [0, 0, 0, 1]], gram: true}
    k: 2
