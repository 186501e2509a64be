"""Following files: by events where the system has them, and by polling where it has none."""

import asyncio
import sys
from contextlib import asynccontextmanager

import pytest

from wakeful_common.tasks import background
from wakeful_common.watching.following import follow


@asynccontextmanager
async def following(folder, file):
    """Yields what each look found in the file, and a function that waits for a text to be found."""
    found = []

    async def look():
        found.append(file.read_text() if file.exists() else None)

    async def sees(text):
        async with asyncio.timeout(20):
            while found[-1:] != [text]:  # noqa: ASYNC110
                await asyncio.sleep(0.01)

    async with background() as tasks:
        tasks.spawn(follow([folder], look, 0.01))
        yield found, sees


@pytest.mark.parametrize("platform", [sys.platform, "darwin"])
async def test_a_folder_is_followed_as_it_comes_grows_and_is_replaced(tmp_path, monkeypatch, platform):
    monkeypatch.setattr(sys, "platform", platform)
    folder = tmp_path / "plugins"
    file = folder / "dice" / "lib" / "sides.py"
    async with following(folder, file) as (_, sees):
        for old in ("first", "second"):
            await sees(None)
            file.parent.mkdir(parents=True)
            for text in ("six", "twenty"):
                file.write_text(text)
                await sees(text)
            folder.rename(tmp_path / old)


async def test_a_linked_file_is_followed_through_an_editors_saves(tmp_path):
    for name in ("home", "home/plugins", "work"):
        (tmp_path / name).mkdir()
    link, real, draft = tmp_path / "home/plugins/dice.py", tmp_path / "work/dice.py", tmp_path / "work/draft"
    link.symlink_to(real)
    real.write_text("one")
    async with following(link.parent, link) as (_, sees):
        await sees("one")
        for text in ("two", "three"):
            draft.write_text(text)
            draft.replace(real)
            await sees(text)


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
async def test_nothing_is_looked_at_while_nothing_changes(tmp_path):
    (folder := tmp_path / "plugins").mkdir()
    (beside := tmp_path / "journal").touch()
    async with following(folder, folder / "dice.py") as (found, sees):
        await sees(None)
        beside.write_text("written")
        await asyncio.sleep(0.3)
        assert found == [None]
