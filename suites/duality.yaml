# Lagrangian duality: the teaching cases, planted programs, support vector machines and a histogram.
name: duality
cases:
  - name: inactive
    problem: qp
    data: {program: {minimize: x^2, subject_to: [x <= 0.5]}}
    expect: tight
  - name: both-inactive
    problem: qp
    data: {program: {minimize: x^2, subject_to: [x >= -0.5, x <= 0.5]}}
    expect: tight
  - name: active
    problem: qp
    data: {program: {minimize: x^2, subject_to: [x >= 0.5]}}
    expect: tight
  - name: infeasible
    problem: qp
    data: {program: {minimize: x^2, subject_to: [x >= 0.5, x <= -0.5]}}
    expect: infeasible

  - name: edge-of-optima
    problem: lp
    data: {program: {minimize: x + y, subject_to: [x + y >= 1, x >= 0, y >= 0]}}
    expect: tight
  - name: vertex
    problem: lp
    data: {program: {minimize: x + 3y, subject_to: [x + y >= 1, x >= 0, y >= 0]}}
    expect: tight
  - name: unbounded
    problem: lp
    data: {program: {minimize: x - y, subject_to: [x + y >= 1, x >= 0, y >= 0]}}
    expect: unbounded

  - name: planted-lp
    problem: lp
    data: {generator: random_lp, rows: 20, cols: 30, kind: [optimal, degenerate]}
    expect: tight
  - name: planted-qp
    problem: qp
    data: {generator: random_qp, rows: 20, cols: 30, kind: [optimal, degenerate]}
    expect: tight
  - name: planted-infeasible
    problem: lp
    data: {generator: random_lp, rows: 20, cols: 30, kind: infeasible}
    expect: infeasible
  - name: planted-unbounded
    problem: qp
    data: {generator: random_qp, rows: 20, cols: 30, kind: unbounded}
    expect: unbounded

  # Two rings: no line separates them, and the RBF kernel does. Both duals are tight all the same.
  - name: rings-linear
    problem: svm
    data: {generator: rings, rows: 80}
    C: 10
  - name: rings-rbf
    problem: svm
    data: {generator: rings, rows: 80}
    C: 10
    kernel: rbf
  - name: mixture-poly
    problem: svm
    data: {generator: gaussian_mixture, rows: 80, cols: 3, clusters: 2}
    C: 10
    kernel: poly
    coef0: 1

  - name: histogram
    problem: histogram
    counts: [3, 0, 5, 2]
