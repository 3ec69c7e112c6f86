from itertools import pairwise

import pytest

from biasbound.report.style import panels, save_figure, styled


@pytest.mark.parametrize(
    "limits", [(0.0123, 0.0131), (0.002, 0.009), (0.011, 0.095), (11_000, 55_000), (0.002, 0.09)]
)
def test_a_narrow_logarithmic_axis_has_labels_that_stand_apart(limits, tmp_path):
    with styled():
        figure, (panel, *_) = panels(3, columns=3)
        panel.set(xscale="log", xlim=limits)
        save_figure(figure, tmp_path / "figure.svg")
        figure.draw_without_rendering()
        labels = [
            label
            for label in panel.get_xticklabels(which="both")
            if label.get_text() and limits[0] <= label.get_position()[0] <= limits[1]
        ]
        boxes = sorted(tuple(label.get_window_extent().intervalx) for label in labels)
    assert len(boxes) >= 2
    assert all(left[1] < right[0] for left, right in pairwise(boxes))
