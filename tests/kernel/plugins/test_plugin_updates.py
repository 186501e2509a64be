"""An update that fails leaves the earlier version in place."""

import pytest

from wakeful_kernel.plugins.install.installer import _swap


def test_the_old_version_comes_back_when_the_new_one_cannot_be_moved_in(tmp_path):
    (place := tmp_path / "dice").mkdir()
    (place / "plugin.py").write_text("old")
    with pytest.raises(FileNotFoundError):
        _swap(tmp_path / "missing", place, tmp_path / "aside")
    assert (place / "plugin.py").read_text() == "old"
