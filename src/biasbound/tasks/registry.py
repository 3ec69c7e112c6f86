"""The built-in tasks by name. Light to import: a loader is imported when it is used."""

from __future__ import annotations

import inspect
import pkgutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from biasbound.support.errors import SettingError
from biasbound.tasks.data_folder import data_folder
from biasbound.tasks.dataset_file import DatasetFile

if TYPE_CHECKING:
    from biasbound.tasks.task import Task


class Size(NamedTuple):
    """A task's size with its default options. It decides requests for resources, never a result."""

    train: int
    test: int
    features: int


@dataclass(frozen=True)
class Registration:
    """`loader` names `load(folder, **options)`, or `load(**options)` if there is no `dataset`."""

    loader: str
    dataset: str | None = None  # the name of its folder, here and in a mirror
    files: tuple[DatasetFile, ...] = ()
    path_options: tuple[str, ...] = ()  # users' folders, whose content decides the task
    is_sample: bool = False  # of a dataset that it must not pass for
    used_files: str | None = None  # names `function(**options)`: those in the folders that it reads
    size: Size = field(kw_only=True)


def _idx_files(hosts: tuple[str, ...], *contents: str) -> tuple[DatasetFile, ...]:
    stems = "train-images-idx3", "train-labels-idx1", "t10k-images-idx3", "t10k-labels-idx1"
    return tuple(
        DatasetFile(f"{stem}-ubyte.gz", hosts, 48_000_000, content=content)
        for stem, content in zip(stems, contents, strict=True)
    )


def _omniglot_file(part: str, md5: str, content: str) -> DatasetFile:
    hosts = (
        "https://raw.githubusercontent.com/brendenlake/omniglot/master/python",
        "https://github.com/brendenlake/omniglot/raw/master/python",
    )
    return DatasetFile(f"images_{part}.zip", hosts, 30_000_000, (f"md5:{md5}",), content, ".png")


def _svhn_file(part: str, md5: str) -> DatasetFile:
    hosts = ("http://ufldl.stanford.edu/housenumbers",)
    return DatasetFile(f"{part}_32x32.mat", hosts, 250_000_000, (f"md5:{md5}",))


_LOADERS = "biasbound.tasks.loaders"
TASKS = {
    "pendulum": Registration(f"{_LOADERS}.pendulum:load", size=Size(10_000, 100, 2)),
    "mnist": Registration(
        f"{_LOADERS}.mnist:load",
        "mnist",
        _idx_files(
            (
                "https://ossci-datasets.s3.amazonaws.com/mnist",
                "https://storage.googleapis.com/cvdf-datasets/mnist",
            ),
            "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
            "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
            "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
            "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
        ),
        size=Size(60_000, 10_000, 784),
    ),
    "fashion-mnist": Registration(
        f"{_LOADERS}.mnist:load_fashion",
        "fashion-mnist",
        _idx_files(
            (
                "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion",
                "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
            ),
            "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
            "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
            "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
            "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
        ),
        size=Size(60_000, 10_000, 784),
    ),
    "mnist-5k": Registration(
        f"{_LOADERS}.mnist_5k:load", is_sample=True, size=Size(4000, 1000, 784)
    ),
    "cifar10": Registration(
        f"{_LOADERS}.cifar10:load",
        "cifar10",
        (
            DatasetFile(
                "cifar-10-binary.tar.gz",
                hosts=(
                    "https://www.cs.toronto.edu/~kriz",
                    "https://apache-mxnet.s3-accelerate.dualstack.amazonaws.com/gluon/dataset/cifar10",
                ),
                most_bytes=190_000_000,
                checksums=(
                    "md5:c32a1d4ab5d03f1284b67883e8d87530",
                    "sha256:0faacd263d765c493e43e0c61d04cd15138d734c67d47515069043eb10e2d342",
                    "sha1:fab780a1e191a7eda0f345501ccd62d20f7ed891",  # MXNet's, which is flat
                ),
                content="3c6415ca722ccf154ad7995887f43a874edd09735d3f4a8d2e7642b08a7183e1",
                members=".bin",
                other_names=("cifar-10-binary.tar.xz",),
                top_folder="cifar-10-batches-bin/",
            ),
        ),
        size=Size(50_000, 10_000, 3072),
    ),
    "omniglot": Registration(
        f"{_LOADERS}.omniglot:load",
        "omniglot",
        (
            _omniglot_file(
                "background",
                "68d2efa1b9178cc56df9314c21c6e718",
                "deaa02f758afda524b3a045c7af40311f2d9ded3e2a39f715ece8470d474bc6a",
            ),
            _omniglot_file(
                "evaluation",
                "6b91aef0f799c5bb55b94e3f2daec811",
                "3d5e035f27423c362bf9a181af649b43cda64c1008f842177ddc5203269c901e",
            ),
        ),
        size=Size(10_000, 100, 4704),
    ),
    "svhn": Registration(
        f"{_LOADERS}.svhn:load",
        "svhn",
        (
            _svhn_file("train", "e26dedcc434d2e4c54c9b2d4a06d8373"),
            _svhn_file("test", "eb5a983be6a315427106f1b164d9cef3"),
        ),
        size=Size(73_257, 26_032, 3072),
    ),
    "svhn-sample": Registration(
        f"{_LOADERS}.svhn:load_sample",
        "svhn-sample",
        (
            DatasetFile(
                "sample_32x32.mat",
                hosts=(),
                most_bytes=32_000_000,
                checksums=(
                    "sha256:163af6179f8a6f84795b9f5a03a6c45b879b4b2b0ffdc8cfa4c3fd26ae83ec6d",
                ),
                other_folders=("svhn",),
            ),
        ),
        is_sample=True,
        size=Size(8000, 2000, 3072),
    ),
    "imagenet": Registration(
        f"{_LOADERS}.imagenet:load",
        path_options=("train_folder", "test_folder"),
        used_files=f"{_LOADERS}.imagenet:used_files",
        size=Size(10_000, 1000, 12_288),
    ),
}


def load_task(
    name: str,
    *,
    mirror: str | Path | None = None,
    data_dir: str | Path | None = None,
    **options: Any,
) -> Task:
    """A built-in task. Its dataset is checked first, and fetched if it is not there.

    Args:
        name: pendulum, mnist, fashion-mnist, mnist-5k, cifar10, omniglot, svhn, svhn-sample or
            imagenet.
        mirror: A folder or URL to use instead of the dataset's hosts. Default: $BIASBOUND_MIRROR.
        data_dir: Where the files are kept. Default: $BIASBOUND_DATA, else the user's cache folder.
        **options: `train` and `test`, the numbers of points, and the task's own options, which
            docs/datasets.md lists.

    Returns:
        The task. Its `notes` say how it differs from the dataset of that name.
    """
    check_options(name, options)
    dataset, load = TASKS[name].dataset, pkgutil.resolve_name(TASKS[name].loader)
    if dataset is None:
        return load(**options)
    folder = data_folder(data_dir) / dataset
    fetch_dataset(dataset, folder, mirror)
    return load(folder, **options)


def fetch_dataset(dataset: str, folder: str | Path, mirror: str | Path | None = None) -> list[Path]:
    """Make `folder` hold right copies of a built-in dataset's files, and return their paths."""
    from biasbound.tasks.download import fetch_files

    return fetch_files(dataset, dataset_files(dataset), Path(folder), mirror)


def registration(name: str) -> Registration:
    if not isinstance(name, str) or name not in TASKS:
        raise SettingError(f"there is no task {name!r}; choose from {', '.join(TASKS)}")
    return TASKS[name]


def dataset_files(dataset: str) -> tuple[DatasetFile, ...]:
    known = {
        entry.dataset: entry.files for entry in TASKS.values() if entry.dataset and entry.files
    }
    if dataset not in known:
        raise SettingError(f"there is no dataset {dataset!r}; choose from {', '.join(known)}")
    return known[dataset]


def check_options(name: str, options: dict[str, Any]) -> None:
    """Refuse unknown or missing options before any download. This imports the loader."""
    parameters = inspect.signature(pkgutil.resolve_name(registration(name).loader)).parameters
    known = {key: value for key, value in parameters.items() if value.kind is value.KEYWORD_ONLY}
    if unknown := [key for key in options if key not in known]:
        raise SettingError(f"{name} has no option {unknown[0]!r}; it takes {', '.join(known)}")
    for key, parameter in known.items():
        if parameter.default is parameter.empty and key not in options:
            raise SettingError(f"{name} needs the option {key!r}")
