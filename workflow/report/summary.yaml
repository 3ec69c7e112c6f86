# The page results/RUN/summary/. Each section lists the findings of its `reports`, and then `shows`
# these tables and figures in the papers' order. Every verdict is computed from the run.
title: What the run found
sections:
  - title: inductive bias
    text: >-
      Boopathy et al. (2024). A space is a family of models that fit the training data: here a Gaussian
      kernel, or a deep network trained from a random start. If a random member reaches a target test
      error with chance 2^-b, the task needs b bits of inductive bias beyond that space's. The error is
      the mean squared error (MSE) on the test points.
    reports: [table1, table2, estimator_error]
    shows:
      - estimator_error/figure3
      - table1/table1
      - table2/table2
      - table2/table2_few_shot
      - kernel_figures/figure4
      - kernel_figures/figure5
  - title: certified test error
    text: >-
      Muthukumar and Sulam (2023), and Muthukumar's slides. A certificate is a proved upper bound on a
      network's test error, from the sample that trained it. It grows with the network's distance from
      its prior: weights that are random, or pretrained on other points. Theorem 13 is the paper's own
      bound, and the others are ours. The global bound counts all units, and the sparse bound leaves out
      those that stay off. The Jacobian bound follows the network's slope where no unit can switch, and
      the gradient bound also allows for units that do. A drawn bound is for a network that is drawn
      once from a trained distribution, and a hold-out bound for one that never saw the sample.
      Figures that are called bounds assume a fixed recipe of training, and serve to compare the methods.
      Only the certified errors also pay for our having designed the recipe on MNIST, so cite those as
      certificates. Here † marks a value of 1 or more, which is vacuous: it certifies nothing.
    reports: [bounds, theorem13]
    shows:
      - bounds/bound_curves
      - bounds/best_against_best
      - bounds/activity
      - theorem13/theorem13_curves
      - theorem13/fixed_ratios
