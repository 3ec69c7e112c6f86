# The run in results/reference/: config.yaml, but for SVHN.
tasks:
  svhn: {enabled: false, note: "Its training split was not available for this run."}
