import gzip
import hashlib
import io
import lzma
import tarfile
import zipfile
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasbound.support.errors import DataError
from biasbound.tasks.archives import read_expanded, read_members
from biasbound.tasks.dataset_file import DatasetFile
from tests.tasks.synthetic import put, tar, zipped

MEMBERS = {"set/a.bin": b"first", "set/b.bin": b"second"}
LISTING = "".join(f"{hashlib.sha256(v).hexdigest()}  {k}\n" for k, v in MEMBERS.items())
FILE = DatasetFile("set", (), 50_000, (), hashlib.sha256(LISTING.encode()).hexdigest(), ".bin")
PACKERS = {"set.zip": zipped, "set.tar.gz": tar, "set.tar.xz": lambda members: tar(members, "xz")}
each_packing = pytest.mark.parametrize("name", PACKERS)


@each_packing
def test_a_repacked_archive_passes(tmp_path, name):
    extras = {"set/readme.html": b"text", "__MACOSX/set/._a.bin": b"twin"}
    members = {**extras, "./set/b.bin": b"second", "set/a.bin": b"first"}
    assert FILE.fault(put(tmp_path / name, PACKERS[name](members))) is None


@each_packing
@pytest.mark.parametrize(
    "members",
    [
        {**MEMBERS, "set/b.bin": b"secone"},
        {**MEMBERS, "set/c.bin": b""},
        {"set/a.bin": b"first"},
        {"set/a.bin": b"second", "set/b.bin": b"first"},
    ],
)
def test_other_content_fails(tmp_path, name, members):
    assert FILE.fault(put(tmp_path / name, PACKERS[name](members))) == "its checksum is wrong"


def test_an_archive_may_be_flat_where_the_top_folder_is_named(tmp_path):
    flat, file = {"a.bin": b"first", "./b.bin": b"second"}, replace(FILE, top_folder="set/")
    path = tmp_path / "set.tar.gz"
    assert file.fault(put(path, tar(MEMBERS))) is file.fault(put(path, tar(flat))) is None
    assert FILE.fault(path)
    assert file.fault(put(path, tar(flat | {"a.bin": b"other"})))
    assert file.fault(put(path, tar(MEMBERS | {"a.bin": b"other"})))


def test_a_known_checksum_suffices(tmp_path):
    file = replace(FILE, content=None, checksums=("md5:900150983cd24fb0d6963f7d28e17f72",))
    assert file.fault(put(tmp_path / "set", b"abc")) is None
    assert file.fault(put(tmp_path / "set", b"abd")) == "its checksum is wrong"


@each_packing
def test_names_in_an_archive_write_nothing(tmp_path, name):
    members = {"../outside.bin": b"x", str(tmp_path / "absolute.bin"): b"y"}
    path = put(tmp_path / "inside" / name, PACKERS[name](members))
    assert read_members(path, ".bin", 50_000) == members
    assert set(tmp_path.rglob("*")) == {path.parent, path}


def test_a_link_is_not_followed(tmp_path):
    link, stream = tarfile.TarInfo("a.bin"), io.BytesIO()
    link.type, link.linkname = tarfile.SYMTYPE, str(put(tmp_path / "other", b"other"))
    with tarfile.open(fileobj=stream, mode="w") as archive:
        archive.addfile(link)
    assert read_members(put(tmp_path / "set.tar", stream.getvalue()), ".bin", 50_000) == {}


@each_packing
def test_expansion_has_a_limit(tmp_path, name):
    path = put(tmp_path / name, PACKERS[name]({f"{n}.bin": bytes(20_000) for n in range(3)}))
    with pytest.raises(DataError, match="expands to more than 50,000 bytes"):
        read_members(path, ".bin", 50_000)


def test_a_zip_method_that_cannot_be_limited_is_refused(tmp_path):
    path = put(tmp_path / "set.zip", zipped(MEMBERS, zipfile.ZIP_BZIP2))
    assert "other than deflate" in FILE.fault(path)


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, bytes])
def test_a_single_file_may_reach_the_limit(tmp_path, compress):
    path = put(tmp_path / "file", compress(bytes(100)))
    assert read_expanded(path, 100) == bytes(100)
    with pytest.raises(DataError, match="expands"):
        read_expanded(path, 99)


@each_packing
@given(place=st.floats(0, 0.999), flip=st.integers(1, 255), cut=st.booleans())
def test_damage_is_a_fault_unless_the_content_is_intact(tmp_path_factory, name, place, flip, cut):
    packed = bytearray(PACKERS[name](MEMBERS))
    at = int(place * len(packed))
    packed[at] ^= flip
    path = put(tmp_path_factory.getbasetemp() / name, packed[:at] if cut else packed)
    assert FILE.fault(path) or read_members(path, ".bin", 50_000) == MEMBERS
