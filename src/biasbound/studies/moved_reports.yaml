# A published manifest.json names each report's function. This says what draws it today, so that
# `replot` can redraw a reference that an earlier release published. Each successor is given the
# report's settings and inputs. Its keys are those of `Successor` in pipeline/reference.py.
# A report with no successor is skipped and named.
biasbound.report.bits.table1:draw:
  - entry: biasbound.studies.table1.report.table:draw
    renames: {table1: table1_details}
biasbound.report.bits.kernel_figures:draw:
  - entry: biasbound.studies.table1.report.figures:draw_kernel
biasbound.report.bits.network_figures:draw:
  - entry: biasbound.studies.table1.report.figures:draw_network
biasbound.report.bits.readings:draw:
  - entry: biasbound.studies.table1.report.readings:draw
biasbound.report.bits.table2:draw:
  - entry: biasbound.studies.table2.report:draw
    renames: {table2: table2_details}
  - entry: biasbound.studies.zoo.report:draw_tables
    folder: zoo
    takes: [table2_like_for_like, dropout]
biasbound.report.bits.estimator_error:draw:
  - entry: biasbound.studies.estimator_error.report:draw
biasbound.report.spaces.architectures:draw:
  - entry: biasbound.studies.architectures.report:draw
  - entry: benchmarks.usefulness:draw
    needs: [usefulness]
    takes: [usefulness, usefulness_scores]
biasbound.report.rare.extrapolation:draw:
  - entry: biasbound.studies.rare.report:draw
biasbound.report.bounds.drawn:draw:
  - entry: biasbound.studies.drawn.report:draw_rows
biasbound.report.bounds.published_recipe:draw:
  - entry: biasbound.studies.bounds.published_report:draw
biasbound.report.tidy:losses:
  - entry: biasbound.studies.table1.report.tidy:losses
  - entry: biasbound.studies.zoo.report:losses
    folder: zoo
    needs: [dropout, zoo]
    shares: [losses]
    labels: {dropout: masks}
biasbound.report.tidy:bits:
  - entry: biasbound.studies.table1.report.tidy:bits
  - entry: biasbound.studies.zoo.report:bits
    folder: zoo
    needs: [dropout, models]
    shares: [bits]
biasbound.report.tidy:certificates:
  - entry: biasbound.studies.bounds.released:certificates
  - entry: biasbound.studies.drawn.report:certificates
    folder: drawn
    needs: [drawn, curves]
    shares: [certificates]
    labels: {drawn: row}
