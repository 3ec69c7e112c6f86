# The one way in which results/reference/ differs from config.yaml. It fills SVHN's rows of Table 2
# from a sample of 10,000 images, marked "(sample)", which needs a mirror: docs/datasets.md. Give it
# after any other preset.
tasks:
  svhn: {enabled: true, loader: svhn-sample, models: [linear, fully_connected, lenet]}
