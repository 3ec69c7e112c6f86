# Nearly every rule, on as little as it can run on. For tests: its numbers mean nothing.
run: tiny
label: "Reduced run (tiny preset): for tests only."
private: true

tasks:
  pendulum: {enabled: false, options: {train: 100, test: 10}, descent: null}
  mnist:
    title: MNIST sample
    loader: mnist-5k
    options: {train: 300, test: 20}
    descent: {epochs: 2, snapshots: [1]}
    models: [linear]
  cifar10: {enabled: false}
  omniglot: {enabled: false}
  svhn: {enabled: false}

kernel: {curve_shares: [0.5]}
descent: {hypotheses: 100}
network: {count: 8, width: 16, depth: 1, epochs: 3, batch_size: 20, learning_rate: 0.01}
infinite_width: {enabled: false}
dropout: {masks: 8}
spaces: [{name: wide, space: "biasbound:KernelSpace", settings: {bandwidth: 5}}]
zoo: {runs: 1, most_epochs: 2}
architectures:
  train: 50
  compared: [linear]
  published_models: false
readings: {enabled: false}
estimator_error: {counts: [30, 100], trials: 3}
rare: {train: 32, test: 16, pool: 1, width: 4, epochs: 1, batch_size: 16, brute_force: 100, bits: [3], chains: 4, moves: 2, repeats: 4, fit_size: 20, fit_sets: 1}
bounds:
  oracles: [global, sparse]
  prior_points: [100]
  sizes: [200]
  seeds: 1
  width: 8
  improvements: [0.05]
  most_error: 0.8
  candidates: [{layer: 2}]
  activity: {shares: []}
  drawn: null
  published: {steps: 10}
  stable: {steps: 20, batch_size: 32}
  fine_tuning: {steps: 10, batch_size: 50}
  from_random: {steps: 10, batch_size: 50}
sparsity: {enabled: false}
drawn:
  rows: [{name: mnist-edges, task: mnist, kind: edges, regions: 2, steps: 10, draws: 1}]
picked: {enabled: false}
