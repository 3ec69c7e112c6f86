# The papers' settings, which made results/reference/. A file given with --configfile changes only
# the keys that it names; see workflow/presets/ for examples. The sections marked (beyond) are our own
# studies, which `snakemake beyond` runs.

run: paper # tables and figures go to results/RUN/
label: "" # printed on every table and figure; say here that a run is reduced
private: false # true keeps this run's artifacts out of DVC snapshots
seed: 0 # of every hypothesis, model and draw; a task's own seed is among its options
mirror: null # a folder or URL that replaces the datasets' hosts; default: $BIASBOUND_MIRROR
from_reference: false # true: the reference's records stand in for the jobs that made them; beyond: only for our own studies'

# How work is spread over the hardware. Changing these reruns nothing.
execution:
  device: auto # auto: CUDA when there is a GPU, else the CPU; or cpu, or cuda
  cluster: false # true: jobs go to a scheduler, not to this machine; profiles/slurm implies it
  jobs_per_gpu: 1 # local jobs that may share a GPU
  networks_per_job: null # default: 10 on a CPU, 100 on a GPU
  memory_gb: null # for all local jobs together, and the most for one; default: 90% of the machine's
  gpu_memory_gb: null # of one card; larger jobs run on the CPU. Default: as nvidia-smi says
  slurm: # with --profile profiles/slurm; null takes the cluster's default. See docs/cluster.md
    account: null
    partition: null
    gpu_partition: null # in place of `partition`, for jobs that use a GPU
    gres: null # such as "gpu:1" or "gpu:a100:1", where GPUs must be asked for with --gres

# Each task is a row of the tables. Its keys:
#   enabled    false: nothing is fetched or trained, and its cells read "not run"
#   goes_with  another task: this one is then no row, serves only the sections that name it, and is
#              switched off with the other
#   table1     false: the task runs for Table 2 only, and has no kernel space
#   title      the row's name
#   note       a sentence for the tables' notes
#   target     the test MSE that counts as generalizing
#   loader     a built-in task, with `options` (docs/datasets.md)
#   files      or your own data (docs/workflow.md)
#   bandwidth  in place of kernel.bandwidth
#   descent    the schedule of Algorithm 1; `snapshots` are the epochs of Figure 4
#   models     those of zoo.models to train and measure (beyond)
#   dropout    whether to compare the dropout space with retraining (beyond)
tasks:
  pendulum:
    title: Pendulum
    target: 0.001
    loader: pendulum
    options: {train: 10000, test: 100, seed: 0}
    descent: {alpha_rate: 1.0e-3, a_rate: 1.0e-4, batch_size: 64, group_size: 1024, epochs: 500}
  mnist:
    title: MNIST
    target: 0.001
    loader: mnist
    descent:
      {alpha_rate: 1.0e-4, a_rate: 1.0e-5, batch_size: 128, group_size: 2048, epochs: 20, snapshots: [5, 10, 15]}
    models: [linear, fully_connected, lenet, cnn]
    dropout: true
  cifar10:
    title: CIFAR-10
    target: 0.01
    loader: cifar10
    descent: {alpha_rate: 1.0e-3, a_rate: 1.0e-4, batch_size: 64, group_size: 1024, epochs: 20}
    models: [linear, fully_connected, lenet, cnn]
    dropout: true
  omniglot:
    title: Omniglot
    target: 0.01
    loader: omniglot
    options: {train: 10000, test: 100, seed: 0, match: character, resolution: 28}
    descent: {alpha_rate: 1.0e-4, a_rate: 1.0e-5, batch_size: 10, group_size: 100, epochs: 1}
    models: [linear, fully_connected, prototypical]
  svhn:
    table1: false # as in the paper
    title: SVHN
    target: 0.01
    loader: svhn
    models: [linear, fully_connected, lenet, cnn]
  imagenet: # the paper names its preprocessing and gives no result
    enabled: false
    title: ImageNet
    target: 0.1 # with 1,000 classes even a constant has an MSE of 0.001: choose a lower one
    loader: imagenet
    options: {train_folder: imagenet/train, test_folder: imagenet/val}
  fashion-mnist:
    goes_with: cifar10 # so that a run that leaves out the larger downloads leaves this out too
    title: Fashion-MNIST
    target: 0.01
    loader: fashion-mnist

# The kernel space, solved exactly. See docs/bits.md.
kernel:
  kernel: gaussian # or laplace, matern32, matern52
  bandwidth: 1.0 # or median: the median distance between training points
  noise: 0.0 # added to the diagonal of the training kernel
  solver: auto # or screened, dense
  precision: auto # or float32, float64
  train_points: null # use only the first so many; the tables then say so
  test_points: null
  curve_shares: [0.001, 0.003, 0.01, 0.03, 0.1, 0.3] # of the training points, for the curve of bits
  curve_test_points: 1000 # that curve uses at most so many test points

# The paper's Algorithm 1 for the kernel space, with sampled hypotheses and a fit.
descent:
  enabled: true
  optimizer: adam # as in the authors' code; or sgd, as in their text
  hypotheses: 100000
  test_points: 300 # a cap, or null. The authors' code cannot have held 10,000: docs/reproduction.md

# The network space. See docs/bits.md.
network:
  count: 100 # raising it trains only the new networks
  width: 512
  depth: 9 # hidden-to-hidden layers
  epochs: 10
  batch_size: 128
  learning_rate: 0.001
  precision: auto # bfloat16 for classification where the hardware has it; or float32, bfloat16
  sampler: fast # or plain, an ordinary PyTorch loop
  censor: 0.2 # the share of worst losses that the second, censored fit only counts

# That network at infinite width, and a Gaussian kernel, both fitted to the training points. Their
# exact bits compare networks with kernels, with no extrapolation.
infinite_width:
  enabled: true
  train: 3000 # at most this many of a task's first training points
  test: 100 # and of its test points

# The dropout space (beyond): one network as above, and a hypothesis for each mask.
dropout:
  rate: 0.1
  masks: 100

# Further spaces, each a column of Table 1. See docs/workflow.md. For example:
#   - {name: rbf, space: "biasbound:KernelSpace", sweep: {bandwidth: [2, 5]}, tasks: [mnist]}
spaces: []

# Models for Table 2, like for like (beyond). `factory(input_shape, outputs)` returns a
# torch.nn.Module. An entry may also set epochs, batch_size, learning_rate and weight_decay.
zoo:
  runs: 3 # seeded trainings of each model
  most_epochs: null # a cap on every model's epochs
  models:
    linear: {title: Linear, factory: "biasbound.spaces.zoo.linear:build"}
    fully_connected: {title: Fully connected, factory: "biasbound.spaces.zoo.fully_connected:build"}
    lenet: {title: LeNet-5, factory: "biasbound.spaces.zoo.lenet:build"}
    cnn: {title: Small CNN, factory: "biasbound.spaces.zoo.cnn:build"}
    prototypical: {title: Prototypical, factory: "biasbound.spaces.zoo.prototypical:build"}

# Architectures, compared by their bits for an accuracy (beyond). See docs/bits.md.
architectures:
  enabled: true
  accuracy: {mnist: 0.99, fashion-mnist: 0.92, cifar10: 0.9} # the target on each task; null for none
  train: 10000 # at most this many of a task's first training points
  test: 10000 # and of its test points
  pretrained: false # true adds the spaces with `features`, which need biasbound[timm] and a download
  spaces: # each may also set `bias` and `filters`
    linear: {title: Linear, architecture: linear}
    rbf: {title: RBF, architecture: rbf}
    mlp-1: {title: "MLP, depth 1", architecture: mlp, depth: 1}
    mlp: {title: "MLP, depth 3", architecture: mlp}
    mlp-8: {title: "MLP, depth 8", architecture: mlp, depth: 8}
    cnn-0: {title: "CNN, depth 0", architecture: cnn, depth: 0}
    cnn: {title: "CNN, depth 2", architecture: cnn}
    resnet-32: {title: "Linear on ResNet-18, 32 px", architecture: linear, features: timm/resnet18.a1_in1k, pixels: 32}
    resnet-64: {title: "Linear on ResNet-18, 64 px", architecture: linear, features: timm/resnet18.a1_in1k, pixels: 64}
    resnet: {title: "Linear on ResNet-18", architecture: linear, features: timm/resnet18.a1_in1k}
    resnet-mlp: {title: "MLP on ResNet-18", architecture: mlp, features: timm/resnet18.a1_in1k}
  compared: [linear, rbf, mlp, cnn, resnet] # in the table and the figure
  published_models: false # true adds Table 2, with its error rates read as accuracies

# Other readings of Boopathy et al., where their text leaves a choice, and how much the authors'
# estimator varies. See docs/reproduction.md.
readings:
  enabled: true
  resamples: 200 # of the networks' losses
  kernel_resamples: 20 # fresh samples of `descent.hypotheses` hypotheses
  standardised: [] # tasks whose networks are also trained on inputs standardised per channel
  test_points: [30, 100, 200, 400] # at which the authors' kernel estimator is tried

# Figure 3 and Theorem 2: the fit's error, with an exact kernel law as the truth.
estimator_error:
  enabled: true
  task: mnist # a row of `tasks`
  test_points: 100 # the law is that of the first so many
  counts: [30, 100, 300, 1000, 3000, 10000, 30000, 100000] # hypotheses in a sample
  trials: 100 # samples of each size

# How far does a chi-squared fit to 100 losses hold (beyond)? Tested on a network small enough to
# train very many times, against brute force and a rare-event estimator. See docs/bits.md.
rare:
  enabled: true
  task: mnist # a row of `tasks`
  train: 2048 # at most this many of its first training points
  test: 1000 # and of its test points
  pool: 4 # average over squares of this many pixels a side; 1 for none
  width: 16
  depth: 1 # hidden-to-hidden layers
  epochs: 4
  batch_size: 64
  learning_rate: 0.01
  brute_force: 1000000 # independent trainings
  bits: [2, 4, 6, 8, 10, 13, 16, 20] # the tables' rows; the estimator goes to the deepest
  chains: 100 # Markov chains at each level of the estimator
  moves: 10 # trainings in each chain
  repeats: 16 # independent repeats, whose spread gives the standard error
  fit_size: 100 # losses in each fit, as in the paper
  fit_sets: 100 # disjoint sets of that size, taken from the brute-force losses
  censor: 0.2 # the share of worst losses that the censored fit only counts
  range_runs: 20 # new runs behind each range, of which there are also fit_sets

# Does sparsity tighten a certificate? The slides' curves, best against best. See docs/sparse-bound.md.
bounds:
  enabled: true
  task: mnist
  delta: 0.05 # the chance that any bound of the run fails
  choices_exponent: 30 # a union bound over 10^30 choices; 3 is enough if no prior was tuned on the task
  designs_exponent: 3000 # on MNIST, which shaped the priors' recipe, certified errors also count 10^3000 designs
  discrete: false # true: the inputs take so few values that independent points can be equal
  oracles: [global, jacobian, sparse, gradient] # or also per-input. The first three are trained for
  prior_points: [3000, 5000] # the largest is set aside; the published recipe takes the smallest
  sizes: [11000, 22000, 33000, 44000, 55000] # of the bound's sample; tables take the largest
  seeds: 3
  width: 100 # of both hidden layers
  # A network must remove this share of its prior's errors on the sample. The first is the
  # requirement of the curves; the others show how much the gain depends on it.
  improvements: [0.2, 0.05]
  most_error: 0.2 # and err on no more of the sample than this
  # What each bound may try: the layer that moves, the noise that the prior is trained to withstand
  # (0.03 unless given), and the share of active units that each hidden layer aims at.
  candidates:
    - {layer: 1}
    - {layer: 2, slack: 0.01}
    - {layer: 2}
    - {layer: 2, slack: 0.1}
    - {layer: 2, active: [null, 0.1]}
    - {layer: 3}
  # Really sparse networks, beside dense ones whose priors have these shares of the points.
  activity: {width: 300, shares: [0.15, 0.06, 0.03], layers: [1, 2], dense_shares: [1, 0.6, 0.35]}
  drawn: {steps: 1000, draws: 4} # the drawn certificate, for scale; or null
  # `stable` trains a prior. `fine_tuning` moves it, and `from_random` moves a random start.
  stable: {steps: 1500, batch_size: 128, learning_rate: 0.1, jitter: 0.7, penalty: 1.0e-5}
  fine_tuning: {steps: 200, batch_size: 1000, temperature: 0.04, near: 0.125, weight: 0.002, cleared: 0.8}
  from_random: {steps: 200, batch_size: 1000, temperature: 0.5, near: 1, weight: 0.05, cleared: 0.5}
  published: {steps: 5000, batch_size: 100, learning_rate: 0.01} # the SGD of the COLT paper

# The experiments of Muthukumar and Sulam (2023). They run only if `bounds` does, whose task, sizes
# and `published` they take.
sparsity:
  enabled: true
  architectures: [[100], [500], [1000], [100, 100], [500, 500]] # one or two hidden layers
  penalty: unsquared # of the curves and ratios; or squared, proximal
  every_penalty_up_to: 100 # architectures no wider than this try all three
  size_step: 2 # curves of Theorem 13 take every second size, from the largest
  sample_share: 0.85 # of each size, which is the sample where the prior is trained
  shrinkings: [0.01, 0.001, 0] # Theorem 13 is also taken at these shares of the way from the prior
  ratio_widths: [50, 100, 500, 1000] # of both hidden layers, for the ratio's histograms
  perturbation: 1.0e-4 # at which that ratio is taken

# Settings of your own rules, which read them as config["custom"]. They are not checked.
custom: {}

# Models that are trained against their certificate, and then drawn once (beyond). See
# docs/certificates.md. They take `delta`, `choices_exponent` and `discrete` from `bounds`, and need it on.
drawn:
  enabled: true
  pretrained: false # true adds the rows of kind backbone, which need biasbound[timm] and a download
  # Each row has a `kind` of prior, and unless given 1500 `steps` and 16 `draws`.
  #   edges     fixed filters and a linear head; `regions`, `blur`, `mirror`
  #   cnn, mlp  every layer is trained from its random start; an mlp has `hidden` widths
  #   backbone  timm's `backbone` at so many `pixels`, frozen, and a linear head. With `like_classes`,
  #             the head starts from the backbone's own classes that are like each of the task's
  # A row's bound also counts 10^`designs_exponent` designs of its prior: 0 if none saw the sample.
  rows:
    - {name: mnist-edges, task: mnist, kind: edges, steps: 2400, draws: 64, designs_exponent: 500}
    - {name: mnist-cnn, task: mnist, kind: cnn, designs_exponent: 100}
    - {name: mnist-mlp, task: mnist, kind: mlp, designs_exponent: 100}
    - {name: fashion-edges, task: fashion-mnist, kind: edges, steps: 2400, draws: 64, designs_exponent: 0}
    - {name: cifar10-edges, task: cifar10, kind: edges, regions: 4, blur: 0.6, mirror: true, steps: 2400, draws: 64, designs_exponent: 0}
    - {name: cifar10-resnet, task: cifar10, kind: backbone, steps: 2400, draws: 64, designs_exponent: 0}
    - name: cifar10-resnet-named
      task: cifar10
      kind: backbone
      steps: 2400
      draws: 64
      designs_exponent: 0
      like_classes: # of ImageNet
        - [404, 895] # airplane
        - [436, 468, 511, 609, 627, 656, 661, 751, 817] # automobile
        - [7-24, 80-100, 127-146] # bird
        - [281-285] # cat
        - [351-353] # deer: ImageNet has only antelopes
        - [151-268] # dog
        - [30-32] # frog
        - [339] # horse
        - [403, 472, 484, 510, 554, 625, 628, 724, 780, 814, 833, 871, 914] # ship
        - [555, 569, 675, 717, 864, 867] # truck

# Learners that Pick-to-Learn certifies (beyond). See docs/certificates.md.
picked:
  enabled: true
  delta: 0.05 # the chance that a row's bound fails
  choices: 10000 # the learners that each bound counts; raise it if you tune one on its sample
  # Each row has a `kind` of learner.
  #   cnn     three convolutions from a random start, with distortions; `epochs` a round, `channels`
  #   kernel  ridge regression on fixed edge filters, at `scales` of [regions, blur]; `mirror`,
  #           the Gaussian kernel's `sharpness`, `ridge`
  rows:
    - {name: mnist-cnn, task: mnist, kind: cnn}
    - {name: fashion-kernel, task: fashion-mnist, kind: kernel, scales: [[10, 0.5]]}
    - {name: cifar10-kernel, task: cifar10, kind: kernel, scales: [[6, 0.6]], mirror: true, ridge: 0.3}
