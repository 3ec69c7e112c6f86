# The run in results/reference/: config.yaml, but for SVHN, and with pretrained features.
tasks:
  svhn: {enabled: false, note: "Its training split was not available for this run."}
descent: {test_points: null}
zoo: {runs: 3, models: {cnn: {epochs: null}}}
architectures: {enabled: false, pretrained: true}
drawn: {pretrained: true, curves: {widths: [100, 500]}} # without the costly width 1000
