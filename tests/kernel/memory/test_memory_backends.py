"""Context engines and memory back ends, the two bundled ones above all."""

import os
import shutil
import signal
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest

import wakeful_plugins
from tests.support.model import say
from tests.support.processes import until
from tests.support.wakeful import unique
from wakeful_sdk import Compaction, Document, PastTurn, ToolError
from wakeful_sdk.testing import Harness

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "summariser, markdown_memory"}
BUNDLED = Path(wakeful_plugins.__file__).parent
MARKDOWN = "markdown_memory"


def choose(wakeful, job, name):
    wakeful.api("PUT", f"backends/{job}", {"name": name})


def talk(wakeful, count, first="I keep bees in Ljubljana", **fields):
    for text in (first, *(f"small talk {number}" for number in range(1, count))):
        assert wakeful.ask(text, **fields)["status"] == "done"


def prompt_for(wakeful, text, **fields):
    assert wakeful.ask(text, **fields)["status"] == "done"
    return wakeful.model.seen(text)[-1]


def recalled(wakeful, text, **fields):
    return prompt_for(wakeful, text, **fields).body["messages"][-1]["content"].removesuffix(text)


def requests_for_summaries(model):
    return [request for request in model.requests if "<turns>" in request.text]


def found(wakeful, query, **fields):
    return wakeful.api("POST", "memory/search", {"query": query, **fields})["results"]


def running_plugins(wakeful):
    names = set()
    for process in wakeful.plugin_processes():
        with suppress(psutil.Error):
            names.add(Path(process.cwd()).name)
    return names


def files_of(wakeful):
    return sorted(path for path in (wakeful.home / "data/plugins" / MARKDOWN).rglob("*") if path.is_file())


@pytest.fixture
def user():
    """A conversation and a scope that no other test has."""
    return unique("guest").replace(" ", "-")


@pytest.fixture
def summarising(embedded):
    choose(embedded, "context_engine", "summariser")
    yield embedded
    choose(embedded, "context_engine", None)


@pytest.fixture
def small_window(embedded):
    embedded.api("PUT", "models/openai/scripted", {"window_tokens": 8000})
    yield
    embedded.api("PUT", "models/openai/scripted", {})


@pytest.fixture
def markdown(embedded):
    choose(embedded, "memory", MARKDOWN)
    shutil.rmtree(embedded.data_of(MARKDOWN))
    embedded.api("POST", f"plugins/{MARKDOWN}/restart")
    yield embedded
    choose(embedded, "memory", None)


# Bundling


def test_bundled_plugins_come_granted_cannot_be_removed_and_cost_nothing_until_chosen(launch):
    wakeful = launch(WAKEFUL_BUNDLED_PLUGINS=None)
    offered = {each["name"]: each["in_use"] for each in wakeful.api("GET", "backends")["backends"]}
    assert (offered["summariser"], offered[MARKDOWN]) == (False, False)
    for name in ("summariser", MARKDOWN):
        plugin = wakeful.plugins()[name]
        assert (plugin["origin"], plugin["state"], plugin["error"]) == ("bundled", "idle", None)
        assert plugin["granted"] == plugin["capabilities"] != []
        assert wakeful.http.delete(f"/api/v1/plugins/{name}").status_code == 409
    talk(wakeful, 11)
    assert wakeful.ask("/compact")["reply"] == "Moved 1 exchange to memory."
    until(lambda: not {"summariser", MARKDOWN} & running_plugins(wakeful), "the first look at each to end")
    assert not requests_for_summaries(wakeful.model)


def test_the_setting_picks_among_them_and_refuses_an_unknown_name(launch, tmp_path):
    wakeful = launch(WAKEFUL_BUNDLED_PLUGINS="summariser")
    assert list(wakeful.plugins()) == ["summariser"]
    assert wakeful.add_plugin(MARKDOWN, "")["shadows"] is None
    result = wakeful.run("up", "--port", "0", WAKEFUL_HOME=str(tmp_path / "other"), WAKEFUL_BUNDLED_PLUGINS="sumariser")
    assert result.returncode == 1
    assert b"WAKEFUL_BUNDLED_PLUGINS names 'sumariser'" in result.stderr
    assert b"Traceback" not in result.stderr


# Context engines


def test_a_summary_stands_in_for_compacted_turns_which_are_still_archived(summarising, model, user):
    talk(summarising, 11, user=user)
    turn = "<turns>\nUser: I keep bees in Ljubljana\nAssistant: re: I keep bees in Ljubljana\n</turns>"
    model.on(turn, say("A beekeeper."))
    assert summarising.ask("/compact", user=user)["reply"] == "Moved 1 exchange to memory."
    transcript = prompt_for(summarising, "next", user=user).transcript
    assert transcript[1:3] == [("assistant", "A beekeeper."), ("user", "small talk 1")]
    until(lambda: {each["tier"] for each in found(summarising, "Ljubljana", user=user)} == {"document"}, "the archive")

    summarising.ask("/compact", user=user)
    assert requests_for_summaries(model)[-1].text.startswith("<summary>\nA beekeeper.\n</summary>")


def test_an_overflow_is_summarised(summarising, small_window, model, user):
    for number in range(60):
        request = prompt_for(summarising, f"turn{number} " + "filler " * 80, user=user)
        if requests_for_summaries(model):
            break
    assert request.transcript[1] == ("assistant", f"re: {requests_for_summaries(model)[-1].text[:100]}".strip())
    assert not any(text.startswith("turn0 ") for _, text in request.transcript)
    assert summarising.search("turn0", user=user)


def test_no_memory_turns_never_reach_the_engine(summarising, model):
    summarising.ask("/new")
    summarising.add_plugin(
        "whisper", '@plugin.task\nasync def run(): await plugin.ask("a passing secret", no_memory=True); note("said")'
    )
    summarising.await_notes("whisper")
    talk(summarising, 11)
    assert summarising.ask("/compact")["reply"] == "Moved 2 exchanges to memory."
    [request] = requests_for_summaries(model)
    assert "Ljubljana" in request.text
    assert "passing secret" not in request.text


def test_a_model_that_gives_no_summary_leaves_it_to_the_built_in_engine(summarising, model, user):
    talk(summarising, 11, "hush", user=user)
    model.on("<turns>\nUser: hush\nAssistant: re: hush\n</turns>", say(" "))
    assert summarising.ask("/compact", user=user)["reply"] == "Moved 1 exchange to memory."
    summarising.await_error("summariser", "the context engine summariser failed")
    assert prompt_for(summarising, "next", user=user).transcript[0] == ("user", "small talk 1")


def test_the_built_in_engine_takes_over_from_one_that_misbehaves(launch):
    wakeful = launch(WAKEFUL_TOOL_TIMEOUT_S=2)
    faults = {
        "raise ValueError('no idea')": "no idea",
        "await asyncio.sleep(60)": "took too long",
        "return {'keep': 7}": "wrong result",
        "os._exit(3)": "code 3",
    }
    talk(wakeful, 10)
    for number, (fault, error) in enumerate(faults.items()):
        source = f"""
        @plugin.backend("context_engine", "bad{number}")
        class Engine:
            async def compact(self, turns, summary, cue, room_tokens): {fault}
        """
        wakeful.add_granted(f"bad{number}", source, "backends")
        choose(wakeful, "context_engine", f"bad{number}")
        wakeful.ask("one more")
        assert wakeful.ask("/compact")["reply"] == "Moved 1 exchange to memory."
        wakeful.await_error(f"bad{number}", error)
    assert len(prompt_for(wakeful, "last").transcript) == 21


def test_a_resident_has_an_engine_of_its_own(summarising, user):
    wakeful = summarising  # whose choice of engine is undone afterwards
    source = """
    @plugin.backend("context_engine", "counter")
    class Engine:
        calls = 0
        def compact(self, turns: list[PastTurn], summary: str | None, cue: str, room_tokens: int) -> Compaction:
            self.calls += 1
            return Compaction(summary=f"call {self.calls}: {turns[0].input}")
    """
    wakeful.add_granted("counter", source, "backends")
    choose(wakeful, "context_engine", "counter")
    wakeful.api("POST", "residents", {"name": "clerk", "instructions": "Mind the desk."})
    for first, fields in (("main's", {"user": user}), ("clerk's", {"user": user, "resident": "clerk"})):
        talk(wakeful, 11, first, **fields)
        wakeful.ask("/compact", **fields)
        assert prompt_for(wakeful, "next", **fields).transcript[1] == ("assistant", f"call 1: {first}")


def compact(harness, *texts, summary=None):
    turns = [PastTurn(id=str(number), input=text, reply="ok", tokens=1) for number, text in enumerate(texts)]
    return harness.call_backend("summariser", "compact", turns=turns, summary=summary, cue="", room_tokens=0)


def test_long_turns_are_folded_in_several_requests():
    with Harness(BUNDLED / "summariser", completions=["one", "two", "three"]) as harness:
        assert compact(harness, summary="old") == Compaction(summary="old")
        assert compact(harness, *(mark * 1500 for mark in "甲乙丙"), summary="old") == Compaction(summary="three")
        for request, before, mark in zip(harness.prompts, ("old", "one", "two"), "甲乙丙", strict=True):
            assert f"<summary>\n{before}\n" in request.messages[0].text
            assert request.messages[0].text.count(mark) == 1500


def test_the_summary_is_bounded_and_never_blank():
    with Harness(BUNDLED / "summariser", completions=["长" * 9000, "short", "长" * 9000, "长" * 9000, "\n"]) as harness:
        assert compact(harness, "hello").summary == "short"
        assert 3900 < len(compact(harness, "hello").summary.encode()) <= 4000
        with pytest.raises(ToolError, match="no summary"):
            compact(harness, "hello")


# Markdown memory


def test_only_what_is_relevant_is_found_and_recalled(markdown, user):
    texts = {
        "boiler": "The boiler was serviced by Novak.",
        "car": "The car is in the garage.",
        "cat": "猫的名字叫咪咪。",
        "meeting": "明天下午在成都开会。",
    }
    markdown.remember(*({"id": id, "text": text} for id, text in texts.items()), user=user)
    assert len(files_of(markdown)) == 4
    assert markdown.search("Who services the BOILERS?", user=user) == ["boiler"]
    assert markdown.search("我的猫叫什么？", user=user) == ["cat"]
    assert markdown.search("成都", user=user) == ["meeting"]
    assert markdown.search("今天天气怎么样", user=user) == markdown.search("what is the time", user=user) == []
    notes = recalled(markdown, "who came about the boiler?", user=user)
    assert "Novak" in notes
    assert "garage" not in notes


def test_ids_and_scopes_neither_escape_nor_collide(markdown):
    names = ["Ann", "ann", "a/b", "a-b", "../../up", "..", "owner", "记" * 200, "记" * 199 + "忆"]
    for name in names:
        markdown.remember(*({"id": id, "text": f"walrus {name} {id}"} for id in names), group=name)
    for name in names:
        texts = {each["text"] for each in found(markdown, "walrus", group=name, limit=50)}
        assert texts == {f"walrus {name} {id}" for id in names}
    assert markdown.search("walrus") == []
    assert len({str(path).casefold() for path in files_of(markdown)}) == len(names) ** 2
    assert {path.parent.parent.name for path in files_of(markdown)} == {MARKDOWN}


def test_a_new_conversation_archives_the_last_into_files(markdown, user):
    markdown.ask("I keep bees in Ljubljana", user=user)
    assert markdown.ask("/new", user=user)["reply"].endswith("The last one is in memory.")
    assert any(path.read_text().endswith("---\nI keep bees in Ljubljana\n") for path in files_of(markdown))
    assert "Ljubljana" in recalled(markdown, "where are my bees?", user=user)


def test_correcting_and_forgetting_take_heirs_along(markdown, user):
    family = {"a": ["c"], "b": ["a"], "c": ["b"], "d": [], "e": ["d"]}
    markdown.remember(*({"id": id, "text": f"otter {id}", "parents": of} for id, of in family.items()), user=user)
    markdown.api("DELETE", f"memory/documents/a?user={user}")
    assert sorted(markdown.search("otter", user=user)) == ["d", "e"]
    markdown.api("PUT", "memory/documents/d", {"text": "beaver", "user": user})
    assert (markdown.search("otter", user=user), markdown.search("beaver", user=user)) == ([], ["d"])
    [file] = files_of(markdown)
    assert "otter" not in file.read_text()


def test_the_list_is_paged_even_past_a_forgotten_document(markdown, user):
    for _ in range(2):
        markdown.remember(*({"id": id, "text": id} for id in "edcba"), user=user)
    listed, after = [], ""
    while after is not None:
        page = markdown.api("GET", f"memory/documents?user={user}&limit=2" + (after and f"&after={after}"))
        listed += [each["id"] for each in page["documents"]]
        after = page["next"]
        markdown.api("DELETE", f"memory/documents/{listed[-1]}?user={user}")
    assert listed == list("abcde")


def test_what_the_owner_does_by_hand_is_noticed(markdown, user):
    markdown.remember({"id": "gate", "text": "The gate is green."}, user=user)
    [file] = files_of(markdown)
    edited = file.read_text().replace("green", "mauve").replace('"gate"', "gate\nat: soon\ntags: [x]\nspeaker: Ann")
    file.write_bytes(edited.replace("\n", "\r\n").encode("utf-8-sig"))
    assert [(each["id"], each["speaker"], each["text"]) for each in found(markdown, "mauve", user=user)] == [
        ("gate", "Ann", "The gate is mauve.")
    ]
    file.rename(file.with_name("renamed.md"))
    markdown.remember({"id": "gate", "text": "The gate is red."}, user=user)
    assert files_of(markdown) == [file]
    file.unlink()
    assert markdown.search("gate", user=user) == []

    encodings = ("gbk", "utf-16", "utf-8", "utf-8-sig")
    for encoding in encodings:
        file.with_name(f"{encoding}.md").write_bytes("# 钥匙\r\n在门口的花盆下面\r\n".encode(encoding))
    file.with_name("binary.md").write_bytes(b"\xff\x00\x81")
    file.with_name("folder.md").mkdir()
    file.with_name("link.md").symlink_to("nowhere")
    os.mkfifo(file.with_name("pipe.md"))
    assert {each["id"]: each["text"] for each in found(markdown, "钥匙", user=user)} == {
        f"{encoding}.md": "# 钥匙\n在门口的花盆下面" for encoding in encodings
    }
    until(lambda: "'binary.md' is skipped" in markdown.log_of(MARKDOWN), "the log")
    markdown.api("DELETE", f"memory/documents/gbk.md?user={user}")
    assert not file.with_name("gbk.md").exists()


def test_the_chosen_memory_is_an_outage_while_down_and_else_is_ready_for_the_first_turn_and_never_idles(launch):
    wakeful = launch(WAKEFUL_BUNDLED_PLUGINS=MARKDOWN, WAKEFUL_PLUGIN_IDLE_S=0.2)
    choose(wakeful, "memory", MARKDOWN)
    assert wakeful.plugins()[MARKDOWN]["state"] == "running"
    wakeful.remember({"text": "The boiler code is maple-heron."})

    wakeful.environment["WAKEFUL_BUNDLED_PLUGINS"] = "none"
    wakeful.restart()
    for route, body in (("search", {"query": "boiler"}), ("documents", {"documents": [{"text": "lost"}]})):
        response = wakeful.http.post(f"/api/v1/memory/{route}", json=body)
        assert response.status_code == 503
        assert f"{MARKDOWN} is down" in response.text
    assert "maple-heron" not in recalled(wakeful, "boiler code, while it is down?")

    wakeful.environment["WAKEFUL_BUNDLED_PLUGINS"] = MARKDOWN
    wakeful.restart()
    assert wakeful.plugins()[MARKDOWN]["state"] == "running"
    assert "maple-heron" in recalled(wakeful, "boiler code?")
    [process] = wakeful.plugin_processes()
    time.sleep(0.6)
    assert wakeful.plugin_processes() == [process]

    process.send_signal(signal.SIGKILL)
    until(lambda: [wakeful.plugins()[MARKDOWN][key] for key in ("restarts", "state")] == [1, "running"], "the restart")
    assert "maple-heron" in recalled(wakeful, "the boiler again?")
    choose(wakeful, "memory", None)
    until(lambda: not wakeful.plugin_processes(), "it to be stopped")


def test_every_field_survives_the_file_and_a_scope_can_be_erased():
    document = Document(
        id='a: "b"\u2028',
        text="---\nid: other\n---\r\n  spaced \n\n",
        speaker="12",
        at=datetime(2024, 2, 29, 1, 2, 3, 4, UTC),
        thread="line\nbreak",
        source="null",
        scene="厨房",
        role="tool",
        message_id="m",
        parents=("x", "y"),
    )
    with Harness(BUNDLED / MARKDOWN) as harness:
        for scope in ("one", "two"):
            harness.call_backend(MARKDOWN, "store", scope=scope, documents=[document])
        for _ in range(2):
            harness.call_backend(MARKDOWN, "erase", scope="two")
        assert harness.call_backend(MARKDOWN, "read", scope="two", ids=[document.id]) == []
        assert harness.call_backend(MARKDOWN, "forget", scope="one", id="y") == [document]
        assert list(harness.data_dir.glob("*/*")) == []


def test_thousands_of_files_are_searched_well_within_the_time_for_recall(tmp_path):
    (tmp_path / "owner").mkdir()
    for number in range(3000):
        words = " ".join(f"word{number * step % 5000}" for step in range(60))
        (tmp_path / "owner" / f"{number}.md").write_text(
            f'---\nid: "{number}"\n---\nnote{number} {words} 今天的会议记录'
        )
    with Harness(BUNDLED / MARKDOWN, data_dir=tmp_path) as harness:
        taken_s = []
        for _ in range(4):
            started_at = time.monotonic()
            best = harness.call_backend(MARKDOWN, "search", scopes=["owner"], query="note77 会议", limit=8)
            taken_s.append(time.monotonic() - started_at)
            assert best[0].id == "77"
    print(taken_s)
    assert min(taken_s) < 0.3
