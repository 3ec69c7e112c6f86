# Every table and figure, on the real datasets, for 2 cores and 8 GB. Models and samples are smaller
# than the papers', and each table says how. See docs/cluster.md.
run: laptop
label: "Reduced run (laptop preset): not the papers' settings."

execution: {memory_gb: 7}

tasks:
  pendulum:
    options: {train: 4000}
    descent: {epochs: 50}
  mnist: {models: [linear, fully_connected, lenet]}
  cifar10: {models: [linear, fully_connected, lenet]}
  omniglot:
    options: {train: 2000}
  svhn: {enabled: false} # the largest download, for rows of Table 2 only

kernel: {train_points: 4000, test_points: 1000, curve_test_points: 300}
descent: {hypotheses: 10000, test_points: 100}
network: {count: 20, width: 128, depth: 3, epochs: 4}
dropout: {masks: 30}
zoo: {runs: 1, most_epochs: 2}
architectures:
  train: 2000
  test: 500
  compared: [linear, mlp, cnn]
readings: {resamples: 30, kernel_resamples: 3, standardised: [mnist], test_points: [30, 100]}
estimator_error: {counts: [30, 100, 300, 1000, 3000, 10000], trials: 30}
rare: {train: 512, test: 500, batch_size: 32, brute_force: 20000, bits: [4, 7, 10, 13], chains: 40, moves: 8, repeats: 8, fit_sets: 20}
bounds:
  prior_points: [5000]
  sizes: [11000, 33000, 55000]
  seeds: 1
  improvements: [0.2]
  candidates: [{layer: 2}, {layer: 3}]
  activity: {width: 100, shares: [0.1], layers: [2], dense_shares: [1]}
  drawn: {steps: 300}
  published: {steps: 2000}
sparsity:
  architectures: [[100]]
  shrinkings: [0]
  ratio_widths: [50, 100]
drawn:
  rows:
    - {name: mnist-edges, task: mnist, kind: edges, steps: 800, designs_exponent: 500}
    - {name: fashion-edges, task: fashion-mnist, kind: edges, steps: 800, designs_exponent: 0}
picked:
  rows: [{name: fashion-kernel, task: fashion-mnist, kind: kernel}]
