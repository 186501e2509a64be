"""The back end as a whole is tested through the kernel, among the system tests."""

import weakref
from datetime import UTC, datetime

from wakeful_plugins.markdown_memory.folder import Folders
from wakeful_sdk import Document


def test_nothing_is_held_for_a_scope_that_is_empty_or_erased(tmp_path):
    folders = Folders(tmp_path)
    folders.of("used").write([Document(id="tea", text="Green", at=datetime.now(UTC))])
    held = [weakref.ref(folders.of(scope)) for scope in ("only searched", "used")]
    assert [each() is not None for each in held] == [False, True]
    folders.erase("used")
    assert held[1]() is None
