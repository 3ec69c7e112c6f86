# The run in results/reference/: config.yaml, but for these.
tasks:
  svhn: {enabled: false} # its training split could not be had
descent: {test_points: 1000}
