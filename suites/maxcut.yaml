# Max-cut from a plug-in: bipartite graphs are tight, odd cycles have a gap.
plugins: [plugins/maxcut.py]
solvers: [native, scs]
cases:
  - name: triangle
    problem: maxcut
    data: {matrix: [[0, 1, 1], [1, 0, 1], [1, 1, 0]]}
    expect: gap
  - name: weighted-square
    problem: maxcut
    data: {matrix: [[0, 1, 0, 4], [1, 0, 2, 0], [0, 2, 0, 3], [4, 0, 3, 0]]}
    expect: tight
  - name: petersen
    problem: maxcut
    data: {file: plugins/petersen.gset}
    expect: gap
  - name: karate
    problem: maxcut
    data: {dataset: karate}
