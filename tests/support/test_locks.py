"""A lock keeps a second holder out, also where the folder's file system has no locks."""

import errno
import fcntl
import tempfile
from pathlib import Path

import pytest

from biasbound.support.locks import try_lock


def holds_one_at_a_time(path):
    with try_lock(path):
        assert try_lock(path, patience=0.1) is None
        try_lock(path.with_name("another")).close()
    with try_lock(path) as again:
        return not again.closed


def test_one_holder_at_a_time(tmp_path):
    assert holds_one_at_a_time(tmp_path / "new/folder/lock")


def refuse_locks_in(folder, code, monkeypatch):
    def flock(file, operation):
        if Path(file.name).is_relative_to(folder):
            raise OSError(code, "no locks here")
        real(file, operation)

    real = fcntl.flock
    monkeypatch.setattr(fcntl, "flock", flock)


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, 524])
def test_a_file_system_without_locks_gets_this_machines(tmp_path, monkeypatch, code):
    refuse_locks_in(tmp_path / "shared", code, monkeypatch)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "local"))
    with pytest.warns(UserWarning, match="only processes on this machine"):
        assert holds_one_at_a_time(tmp_path / "shared/lock")


def test_another_fault_is_not_taken_for_that(tmp_path, monkeypatch):
    refuse_locks_in(tmp_path, errno.EIO, monkeypatch)
    with pytest.raises(OSError, match="no locks here"):
        try_lock(tmp_path / "lock")
