# Give this after another preset. It fills SVHN's rows of Table 2 from a sample of 10,000 images,
# and marks them "(sample)". The sample has no public host, so it needs a mirror: docs/datasets.md.
tasks:
  svhn: {enabled: true, loader: svhn-sample, note: "", models: [linear, fully_connected, lenet]}
