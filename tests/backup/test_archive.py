"""An archive under a passphrase."""

import io
import os

import pytest

from wakeful_backup.archive import ArchiveWriter, is_encrypted, read_archive
from wakeful_backup.records import Blob, End
from wakeful_common.errors import InvalidError

NOISE = Blob("a", os.urandom(100_000))  # gzip stores it as it is, so only encryption can hide it


@pytest.fixture(scope="module")
def encrypted():
    writer = ArchiveWriter(file := io.BytesIO(), "right 电池")
    writer.write(NOISE)
    writer.write(End(writer.checksum, ["the name of a key"]))
    return file.getvalue()


def test_a_passphrase_covers_all_of_it(encrypted):
    assert NOISE.data[5000:5016] not in encrypted
    assert is_encrypted(io.BytesIO(encrypted))
    assert next(read_archive(io.BytesIO(encrypted), "right 电池")) == NOISE
    for passphrase, cause in ((None, "is encrypted"), ("wrong", "passphrase is wrong")):
        with pytest.raises(InvalidError, match=cause):
            next(read_archive(io.BytesIO(encrypted), passphrase))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:100],
        lambda data: data[:-1],
        lambda data: data + b"more",
        lambda data: data[:50_000] + bytes([data[50_000] ^ 1]) + data[50_001:],
    ],
)
def test_damage_is_told_from_a_wrong_passphrase(encrypted, damage):
    with pytest.raises(InvalidError, match="damaged"):
        list(read_archive(io.BytesIO(damage(encrypted)), "right 电池"))
