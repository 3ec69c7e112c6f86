# Every figure that this project quotes, with its source. None of them is computed here.
# Tables show them in columns headed "published".

# Boopathy, Yue, Hwang, Iyer and Fiete, "Towards Exact Computation of Inductive Bias", IJCAI 2024,
# Table 1. Printed as bits. `upper_bound` is quoted there from Boopathy et al., ICML 2023.
# The paper gives no number of test points for MNIST and CIFAR-10.
table1:
  pendulum: {target: 0.001, test_points: 100, upper_bound: 4.41e+9, kernel: 29, network: 1.0}
  mnist: {target: 0.001, upper_bound: 1.48e+16, kernel: 2568, network: 37.6}
  cifar10: {target: 0.01, upper_bound: 3.43e+32, kernel: 2670, network: 327.3}
  omniglot: {target: 0.01, test_points: 100, upper_bound: 1.79e+145, kernel: 2857, network: 1925.6}

# The constants behind that upper bound, from Boopathy et al., "Model-agnostic measure of
# generalization difficulty", ICML 2023, with the formula in biasbound.laws.upper_bound that each
# enters. There, Omniglot is a 20-way task and the control task is the cart-pole.
upper_bound_constants:
  pendulum: {formula: control, points: 10000, margin: 0.001}
  mnist: {formula: classification, points: 60000, dimension: 14, classes: 10, radius: 17.179, margin: 2.3987}
  svhn: {formula: classification, points: 73257, dimension: 19, classes: 10, radius: 53.869, margin: 1.5767}
  cifar10: {formula: classification, points: 50000, dimension: 27, classes: 10, radius: 54.916, margin: 2.7506}
  omniglot:
    formula: few_shot
    ways: 20
    drawings: 20
    dimension: 29
    alphabet_dimension: 22
    radius: 49.4065
    margin: 5.47723
    # In each background alphabet, counted from the dataset.
    characters: [20, 29, 26, 41, 40, 24, 46, 14, 26, 34, 33, 22, 26, 43, 24,
                 48, 22, 16, 52, 47, 40, 26, 40, 41, 33, 14, 42, 23, 17, 55]

# `bits`: the IJCAI paper's Table 2. It prints no error rates, so `error` (percent, on the test set)
# is the figure of the work that it cites. `unsure` marks one that is unconfirmed or one of several
# variants; null, one that we did not find. CIFAR-10's DenseNet, one row there, has both its rates.
table2:
  mnist:
    - {model: Linear, bits: 0.0, error: 12.0, source: LeCun et al. 1998}
    - {model: FC, bits: 0.0, error: 4.7, unsure: true, source: "LeCun et al. 1998 (variants: 1.6 to 4.7)"}
    - {model: AlexNet, bits: 0.0, error: 1.2, unsure: true, source: Mrgrhn 2021}
    - {model: LeNet-5, bits: 0.0, error: 0.95, source: LeCun et al. 1998}
    - {model: DSN, bits: 0.3, error: 0.39, source: Lee et al. 2015}
    - {model: MCDNN, bits: 7.7, error: 0.23, source: Ciregan et al. 2012}
  cifar10:
    - {model: Linear, bits: 0.0, error: 63, unsure: true, source: Nishimoto 2018}
    - {model: FC, bits: 0.0, error: 30.38, unsure: true, source: Lin et al. 2015 (21.38 augmented)}
    - {model: AlexNet, bits: 0.0, error: 11, source: Krizhevsky et al. 2012}
    - {model: DSN, bits: 0.0, error: 7.97, source: Lee et al. 2015}
    - {model: MCDNN, bits: 0.0, error: 11.21, unsure: true, source: Ciregan et al. 2012}
    - {model: DenseNet, bits: 7.2, error: 3.46, unsure: true, source: Huang et al. 2017 (5.19 unaugmented)}
    - {model: DenseNet (unaugmented), bits: 7.2, error: 5.19, unsure: true, source: Huang et al. 2017}
  svhn:
    - {model: FC, bits: 0.0, error: null, source: null}
    - {model: Deep CNN, bits: 345.7, error: 2.16, source: Goodfellow et al. 2013}
    - {model: AlexNet, bits: 67.5, error: null, source: null}
    - {model: DSN, bits: 405.6, error: 1.92, source: Lee et al. 2015}
    - {model: DenseNet, bits: 507.1, error: 1.59, source: Huang et al. 2017}
  omniglot:
    - {model: Matching Nets, bits: 1400, error: 1.9, source: Vinyals et al. 2016}
    - {model: MAML, bits: 1700, error: 1.3, source: Finn et al. 2017}
    - {model: Prototypical Nets, bits: 1800, error: 1.2, source: Snell et al. 2017}
    - {model: iMAML, bits: 2500, error: 0.5, unsure: true, source: Rajeswaran et al. 2019}
    - {model: MT-net, bits: 2500, error: 0.5, unsure: true, source: Lee and Choi 2018}

# The IJCAI paper's Theorem 2: the sampling error falls as (number of hypotheses) ** slope.
estimator_error: {slope: -1}

# Muthukumar and Sulam, "Sparsity-aware generalization theory for deep neural networks", COLT 2023:
# their MNIST networks, by prior and hidden widths.
sparsity:
  # Theorem 13 on subsets of 20% to 100% of the training data, read off the figures. `sizes` are the
  # samples, of which those with a trained prior are approximate.
  curves:
    zero_prior:
      sizes: [11000, 22000, 33000, 44000, 55000]
      bounds:
        "100": [3.40, 2.80, 2.43, 2.18, 2.06]
        "500": [3.06, 2.45, 2.14, 2.00, 1.90]
        "1000": [2.72, 2.21, 1.96, 1.84, 1.75]
        "100-100": [6.02, 4.58, 3.77, 3.46, 3.30]
        "500-500": [5.32, 4.05, 3.55, 3.15, 2.92]
    trained_prior:
      sizes: [9350, 18700, 28050, 37400, 46750]
      bounds:
        "100": [0.415, 0.308, 0.264, 0.285, 0.240]
        "500": [1.154, 1.084, 1.065, 1.055, 1.049]
        "1000": [1.161, 1.085, 1.066, 1.056, 1.050]
        "100-100": [1.408, 1.153, 1.105, 1.083, 1.066]
        "500-500": [1.383, 1.183, 1.112, 1.087, 1.071]
  # At the largest size. We have the others' bounds only.
  test_errors:
    zero_prior: {"100": 0.163, "100-100": 0.153}
    trained_prior: {"100": 0.083}

# The least certificates that we know from a learner that saw no other data, by loader. Bazinet,
# Zantedeschi and Germain, "Bound to Disagree", arXiv 2602.23128: Pick-to-Learn with a CNN from a
# random start, on 72% of the training set. Their figures are from result_plots/coreset_results.ipynb
# in github.com/GRAAL-Research/Bound-to-Disagree, not from the paper's table. Lotfi et al. as below.
picked:
  mnist: {bound: 0.0306, confidence: 0.995, source: "Bazinet et al. 2026, Pick-to-Learn"}
  fashion-mnist: {bound: 0.328, confidence: 0.95, source: "Lotfi et al. 2022, compressed CNN"}
  cifar10: {bound: 0.485, confidence: 0.99, source: "Bazinet et al. 2026, Pick-to-Learn"}

# PAC-Bayes certificates with no point of the task in the prior, by loader and by the
# kind of our row that each is set beside. Lotfi et al., "PAC-Bayes compression bounds so tight that
# they can explain generalization", NeurIPS 2022; Perez-Ortiz et al., "Tighter risk certificates for
# neural networks", JMLR 2021.
drawn:
  mnist:
    edges: {bound: 0.116, source: "Lotfi et al. 2022, compressed CNN"}
    cnn: {bound: 0.2165, source: "Perez-Ortiz et al. 2021, stochastic CNN"}
    mlp: {bound: 0.316, source: "Perez-Ortiz et al. 2021, stochastic MLP"}
  fashion-mnist:
    edges: {bound: 0.328, source: "Lotfi et al. 2022, compressed CNN"}
  cifar10:
    edges: {bound: 0.582, source: "Lotfi et al. 2022, compressed CNN"}
    backbone: {bound: 0.351, source: "Lotfi et al. 2022, from ImageNet weights"}
