import shutil

import pytest

from tests.release.stored_home import HOMES
from tests.release.whole import BACKUPS, assert_restores_whole, assert_whole


@pytest.mark.parametrize("archive", sorted(HOMES.iterdir()), ids=lambda path: path.name)
def test_a_home_of_each_release_opens_whole(archive, tmp_path, model):
    shutil.unpack_archive(archive, tmp_path / "home")
    assert_whole(tmp_path, model)


@pytest.mark.parametrize("archive", BACKUPS, ids=lambda path: path.name)
def test_a_backup_of_each_release_restores_whole(archive, tmp_path, model):
    assert_restores_whole(archive, tmp_path, model)
