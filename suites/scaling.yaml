# How each solver's time grows with the number of columns.
tolerance: 1e-9
limits: {seconds: 120}
cases:
  - name: all-solvers
    problem: pca
    data: {generator: gaussian, rows: 2000, cols: [10, 14, 20, 28, 40, 56]}
    k: 5
    solvers: [native, scs, clarabel, cvxopt, sdpa, mosek]
  - name: first-order
    problem: pca
    data: {generator: gaussian, rows: 2000, cols: [80, 140, 240, 400]}
    k: 5
    solvers: [native, scs]
  - name: native-alone
    problem: pca
    data: {generator: gaussian, rows: 2000, cols: [600, 900, 1400]}
    k: 5
    solvers: [native]
