"""Folders of images: content decides, depth is kept, and every change is counted."""

import io
import os
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

from biasbound.support.errors import BiasboundError, DataError, ResourceError
from biasbound.tasks.files import limits
from biasbound.tasks.files.load import load_files
from biasbound.tasks.files.sources import source_files
from tests.tasks.synthetic import deep_png, png, put

GREY = np.arange(12, dtype=np.uint8).reshape(3, 4) * 20
COLOUR = np.dstack([GREY, GREY // 2, 255 - GREY])
DEEP = np.random.default_rng(0).integers(2**16, size=(3, 4, 4)).astype(np.uint16)


def encoded(image, kind="PNG", **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def turned(turn):
    exif = Image.Exif()
    exif[0x0112] = turn
    return exif


@pytest.fixture
def read(tmp_path):
    """The first of two images, which are of two classes, and the notes."""

    def read(content, name="1.png", other=None, **options):
        put(tmp_path / "a" / name, content)
        put(tmp_path / "b" / name, other or content)
        task = load_files(tmp_path, tmp_path, **options)
        assert (task.n_train, task.x_train.dtype) == (2, np.float32)
        return task.x_train[0], " ".join(task.notes)

    return read


def test_splits_and_sizes(tmp_path):
    for split, pixels in (("train", np.dstack([GREY] * 3)), ("test", GREY)):
        for number in range(4):
            put(tmp_path / split / ["cat", "dog"][number // 2] / f"{number}.png", png(pixels))
    task = load_files(tmp_path / "train", tmp_path / "test")
    np.testing.assert_array_equal(task.x_test, task.x_train)
    assert task.y_train.tolist() == ["cat", "cat", "dog", "dog"]
    assert "all 4 images: grey, and repeated" in " ".join(task.notes)
    with pytest.raises(ResourceError, match="4 images of 1000000 x 1000000 pixels"):
        load_files(tmp_path / "train", image_size=10**6)
    with pytest.raises(DataError, match="splits, not classes"):
        load_files(tmp_path)


@pytest.mark.parametrize(
    ("names", "are_splits"),
    [
        ("training_set,test_set", True),
        ("seg_train,seg_test", True),
        ("val,test", True),
        ("train,car,test tube", False),
        ("freight train,toy train", False),
        ("blood test,urine test", False),
    ],
)
def test_splits_are_told_from_classes(tmp_path, names, are_splits):
    for name in names.split(","):
        for number in range(5):
            put(tmp_path / name / "cat" / f"{number}.png", png(GREY))
    if are_splits:
        with pytest.raises(DataError, match="splits, not classes"):
            load_files(tmp_path)
    else:
        assert sorted(load_files(tmp_path).classes) == sorted(names.split(","))


def test_a_huge_image_is_refused_before_it_is_decoded(read, monkeypatch):
    monkeypatch.setattr(limits, "total_memory", lambda: 10**9)
    with pytest.raises(ResourceError, match=r"the image .*1\.png would take"):
        read(b"P5 9000 9000 255 ", image_size=2)


def test_differing_sizes_need_a_size(read):
    with pytest.raises(DataError, match=r"is 3 x 4 pixels, but .* is 4 x 3.*--image-size 3"):
        read(png(GREY), other=png(GREY.T))
    assert read(png(GREY), other=png(GREY.T), image_size=3)[0].shape == (1, 3, 3)


@pytest.mark.parametrize(
    ("kind", "name"), [("JPEG", "1.jfif"), ("PNG", "1"), ("BMP", "1.dat"), ("PPM", "1.pnm")]
)
def test_content_decides_what_is_an_image(kind, name, read, tmp_path):
    put(tmp_path / "a" / "BMI.txt", b"BMI of each patient, in the order of the files")
    put(tmp_path / "a" / ".hidden.png", png(GREY))
    put(tmp_path / "labels.csv", b"P1 ,a")
    os.mkfifo(tmp_path / "a" / "pipe")
    x, notes = read(encoded(GREY, kind), name)
    np.testing.assert_allclose(x[0] * 255, Image.open(tmp_path / "a" / name), atol=1e-4)
    assert "not read as images: 3 (labels.csv, a/BMI.txt, a/pipe)" in notes
    assert "hidden files and folders: 1" in notes
    assert tmp_path / "a" / name in source_files(tmp_path)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_of_grey_are_kept(kind, read):
    x, notes = read(encoded(DEEP[..., 0], kind))
    np.testing.assert_array_equal(np.rint(x[0] * 65535), DEEP[..., 0])
    assert "2 of 2 images: 16 bits" in notes
    faint = np.full((4, 4), 300, np.uint16)
    np.testing.assert_allclose(read(encoded(faint, kind), image_size=2)[0] * 65535, 300, rtol=1e-6)


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_sixteen_bits_of_colour_are_kept(channels, read):
    expected = np.moveaxis(DEEP[..., :channels], 2, 0) / 65535
    if channels != 3:
        expected = expected[:-1] * expected[-1] + 1 - expected[-1]
    np.testing.assert_allclose(read(deep_png(DEEP[..., :channels]))[0], expected, atol=3e-7)


def test_pixels_without_a_range_are_used_as_stored(read):
    floats = encoded(GREY.astype(np.float32) - 0.5, "TIFF")
    x, notes = read(floats)
    np.testing.assert_array_equal(x[0], GREY - 0.5)
    assert "as stored" in notes
    assert "[0, 1]" not in notes
    with pytest.raises(DataError, match="mixes images"):
        read(floats, other=png(GREY))


@pytest.mark.parametrize("channels", [1, 3])
def test_white_ink_is_not_lost_on_white(channels, read):
    ink = png(np.dstack([np.full_like(GREY, 255)] * channels + [GREY]))
    with pytest.raises(DataError, match=r"transparency.*--background black"):
        read(ink)
    x, notes = read(ink, background="black")
    np.testing.assert_allclose(x * 255, [GREY] * channels, atol=1e-4)
    assert "laid on black" in notes
    assert "blank on white" in read(ink, background="white")[1]


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("turn", range(2, 9))
def test_images_are_turned_as_pillow_turns_them(turn, kind, read):
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded(COLOUR, exif=turned(turn)))))
    x, notes = read(encoded(COLOUR, kind, exif=turned(turn)))
    np.testing.assert_allclose(x * 255, np.moveaxis(np.asarray(expected), 2, 0), atol=1e-4)
    assert "2 of 2 images: turned upright" in notes


def test_malformed_exif_data_do_not_stop_the_reading(read):
    # The orientation, and a resolution that is text: Pillow reads that, but cannot write it.
    entries = struct.pack("<HHIHH", 0x112, 3, 1, 6, 0) + struct.pack("<HHI4s", 0x11A, 2, 4, b"abc")
    x, _ = read(encoded(GREY, exif=b"II*\0\x08\0\0\0\x02\0" + entries + bytes(4)))
    np.testing.assert_allclose(x[0] * 255, np.rot90(GREY, -1), atol=1e-4)
    x, notes = read(encoded(GREY, exif=b"no EXIF data at all"))
    np.testing.assert_allclose(x[0] * 255, GREY, atol=1e-4)
    assert "damaged EXIF" in notes


FRAMES = {"save_all": True, "append_images": [Image.fromarray(255 - GREY)]}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (encoded(Image.fromarray(COLOUR).convert("P")), "converted from a palette"),
        (encoded(Image.fromarray(COLOUR).convert("CMYK"), "TIFF"), "converted from CMYK"),
        (encoded(GREY, "TIFF", **FRAMES), "several frames"),
        (png(GREY), "grey, and repeated"),
        (png(np.dstack([COLOUR, GREY])), "transparent in part, and laid on white"),
        (b"P6 4 3 65535 " + DEEP[..., :3].tobytes(), "16 bits of colour, reduced to 8"),
    ],
    ids=range(6),
)
def test_a_change_is_counted(content, said, read):
    assert f"1 of 2 images: {said}" in read(content, other=png(COLOUR))[1]


def test_one_colour_image_makes_all_colour(read):
    np.testing.assert_allclose(read(png(GREY), other=png(COLOUR))[0] * 255, [GREY] * 3, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("1.jfif", encoded(GREY, "JPEG")[:99], r"cannot read the image .*1\.jfif"),
        ("1.heic", b"\0\0\0\x18ftypheic", "HEIF"),
        ("1.tif", encoded(np.full((2, 2), np.nan, np.float32), "TIFF"), "not finite"),
    ],
    ids=range(3),
)
def test_an_image_that_cannot_be_used_is_not_skipped(name, content, message, read):
    with pytest.raises(DataError, match=message):
        read(content, name)


@pytest.mark.parametrize("size", [None, 2])
def test_the_torchvision_option_gives_what_torchvision_gives(size, tmp_path):
    from torchvision import datasets, transforms

    images = {
        "10/alpha.png": png(np.dstack([COLOUR, GREY])),
        "10/.hidden.png": png(GREY),
        "2/turned.png": encoded(COLOUR, exif=turned(3)),
        "2/deep/counts.png": png(DEEP[..., 0]),
        "2/other.jfif": encoded(GREY, "JPEG"),
    }
    for name, content in images.items():
        put(tmp_path / name, content)
    task = load_files(tmp_path, tmp_path, torchvision=True, image_size=size)
    steps = [transforms.Resize((size, size))] if size else []
    theirs = datasets.ImageFolder(tmp_path, transforms.Compose([*steps, transforms.ToTensor()]))
    np.testing.assert_array_equal(task.x_train, [x.numpy() for x, _ in theirs])
    assert task.targets_train.argmax(1).tolist() == theirs.targets
    for said in ("transparency dropped", "not turned", "cut to 255", "2/other.jfif"):
        assert said in " ".join(task.notes)
    assert len(source_files(tmp_path, torchvision=True)) == len(images)


def test_torchvision_is_given_no_loop_and_no_program(read, tmp_path):
    with pytest.raises(BiasboundError, match="cannot read the image"):
        read(b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 4 3\n", torchvision=True)
    (tmp_path / "a" / "again").symlink_to(tmp_path / "a")
    with pytest.raises(BiasboundError, match="again is a link"):
        read(png(GREY), torchvision=True)
