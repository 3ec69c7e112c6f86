import numpy as np
import pytest

from biasbound.support.errors import DataError
from biasbound.tasks.image_folder import read_image_folder
from tests.tasks.synthetic import png, put

GREY = np.arange(12, dtype=np.uint8).reshape(3, 4) * 20
COLOUR = np.dstack([GREY, GREY // 2, 255 - GREY])


def test_one_colour_image_makes_all_colour(tmp_path):
    put(tmp_path / "cat" / "a.png", png(GREY))
    put(tmp_path / "dog" / "b.png", png(COLOUR))
    x, labels = read_image_folder(tmp_path)
    np.testing.assert_allclose(x * 255, [[GREY] * 3, np.moveaxis(COLOUR, 2, 0)], atol=1e-4)
    assert labels.tolist() == ["cat", "dog"]
    assert read_image_folder(tmp_path, channels=1)[0].shape == (2, 1, 3, 4)


def test_differing_sizes_need_a_size(tmp_path):
    put(tmp_path / "cat" / "a.png", png(GREY))
    put(tmp_path / "dog" / "b.png", png(GREY.T))
    with pytest.raises(DataError, match=r"b\.png is 3 x 4 pixels, but .*a\.png is 4 x 3"):
        read_image_folder(tmp_path)
    assert read_image_folder(tmp_path, size=2, channels=3)[0].shape == (2, 3, 2, 2)
