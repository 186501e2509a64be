"""The chat of format 1, which was in contexts and in memory."""

import shutil
from contextlib import closing

import pytest

from tests.release.stored_chat import BACKUP, HOME
from tests.support.memory import everything
from tests.support.processes import until
from tests.support.wakeful import Wakeful
from wakeful_common.store.sqlite import checked_format


@pytest.mark.slow
@pytest.mark.parametrize("source", [HOME, BACKUP], ids=["home", "backup"])
def test_all_of_it_is_in_the_transcript_once(source, tmp_path, model):
    def said(query="", *fields):
        entries = wakeful.api("GET", f"history?{query}")["messages"]
        return [tuple(each[field] for field in ("text", *fields)) for each in entries]

    if source == HOME:
        shutil.unpack_archive(HOME, tmp_path / "home")
    with closing(Wakeful(tmp_path, model)) as wakeful:
        if source == BACKUP:
            assert wakeful.run("restore", "--replace", BACKUP).returncode == 0
        wakeful.start()
        until(lambda: len(said()) == 6 and len(said("group=pager:family")) == 2, "the archived exchanges")
        wakeful.ask("/new")
        wakeful.restart()
        assert said("", "status", "reply")[:-1] == [
            ("Archived.", "done", "re: Archived."),
            ("Corrected.", "done", None),
            ("With a call.", "done", "re: With a call."),
            ("Stopped.", "stopped", None),
            ("Hand it over.", "done", "re: Hand it over."),
            ("Last.", "done", "re: Last."),
        ]
        _, parts, tools = said("", "parts", "tools")[2]
        assert ([each["text"] for each in parts], tools[0]["outcome"]) == (["I will look.", ""], "failed")
        assert said("group=pager:family", "user") == [("Bo, archived.", "bo"), ("The owner, in the context.", None)]
        assert said("user=bo", "reply") == [("To the clerk.", "re: To the clerk.")]

        for document in everything(wakeful):
            if document["text"] in ("Archived.", "Last."):
                wakeful.api("DELETE", f"memory/documents/{document['id']}")
        assert [text for (text,) in said()] == ["Corrected.", "With a call.", "Stopped.", "Hand it over.", "/new"]
    assert checked_format(wakeful.home / "store.sqlite") > 1
