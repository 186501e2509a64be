"""Finding a tool in any language: by meaning with an embedder, and from a list without one."""

import json

import pytest

from tests.support import prepare
from tests.support.model import call
from tests.support.processes import Program, need_prepared
from tests.support.wakeful import COMMAND

HOUSE = """
    def add(name, description, **flags):
        plugin.tool(name=name, description=description, **flags)(lambda: name)
    add("weather", "Get the weather forecast. Say where.", guests=True, read_only=True)
    add("music_play", "Play a song on a speaker.", guests=True)
    add("door_unlock", "Unlock the front door.")
    add("parcelTracker", "查询快递的物流进度。需要单号。")
"""
SERVERS = """
    for server, count in dict(github=250, jira=120, maps=20).items():
        for number in range(count):
            plugin.tool(name=f"{server}_does_something_dull_{number}", description="It is dull. " * 30)(lambda: "")
"""


def search(wakeful, query, **fields):
    """The tools whose schemas came, and the words on each tool in the list."""
    lines = wakeful.results_of(call("tool_search", query=query), **fields)[0].splitlines()
    listed = [line.partition(": ") for line in lines if not line.startswith("{")][1:]
    return [json.loads(line)["name"] for line in lines if line.startswith("{")], {n: words for n, _, words in listed}


@pytest.fixture
def multilingual():
    return {"WAKEFUL_EMBEDDING_MODEL": need_prepared(prepare.MULTILINGUAL, "given a way to huggingface.co")}


@pytest.fixture
def house(embedded):
    embedded.add_plugin("house", HOUSE)
    return embedded


def test_tools_are_found_by_meaning_also_while_a_plugin_is_the_memory(launch, multilingual):
    wakeful = launch(WAKEFUL_BUNDLED_PLUGINS="markdown_memory", **multilingual)
    wakeful.remember({"text": "This waits for the embedder."})
    wakeful.api("PUT", "backends/memory", {"name": "markdown_memory"})
    wakeful.add_plugin("house", HOUSE)
    for query, tool in {
        "明天天气怎么样": "weather",
        "is it going to rain": "weather",
        "Haustür aufschließen": "door_unlock",
        "включи музыку": "music_play",
        "check delivery progress": "parcelTracker",
    }.items():
        assert search(wakeful, query)[0][:1] == [tool], query
    assert search(wakeful, "播放音乐") == (["music_play"], {})
    assert search(wakeful, "door_unlock, weather") == (["door_unlock", "weather"], {})
    assert search(wakeful, "zebra")[0] == []
    assert "door" not in str(search(wakeful, "打开前门的锁", user="kid"))


def test_any_replica_answers_and_with_none_the_list_is_left(launch, multilingual, tmp_path):
    wakeful = launch("split", **multilingual)
    wakeful.add_plugin("house", HOUSE)
    wakeful.remember({"text": "This waits for the embedder."})
    assert search(wakeful, "播放音乐")[0] == ["music_play"]
    line, environment = [COMMAND, "serve", "memory"], wakeful.environment | {"WAKEFUL_HOME": str(tmp_path / "other")}
    replica = Program(line, tmp_path / "replica.log", environment, lambda log: "is serving" in log)
    try:
        replica.start()
        wakeful.programs["memory"].kill()
        wakeful.remember({"text": "This waits for the replica's."})
        assert search(wakeful, "天气预报")[0] == ["weather"]
    finally:
        replica.kill()
    found, listed = search(wakeful, "天气预报")
    assert (found, listed["weather"]) == ([], "Get the weather forecast.")


def test_with_no_embedder_another_language_gets_a_list_and_a_name_from_it_gets_the_tool(house):
    found, listed = search(house, "播放音乐")
    assert found == []
    assert (listed["music_play"], listed["parcelTracker"]) == ("Play a song on a speaker.", "查询快递的物流进度。")
    assert search(house, "music_play") == search(house, "play a song") == (["music_play"], {})
    assert search(house, " ") == ([], listed)


def test_a_stray_word_in_common_does_not_hide_the_list(house):
    found, listed = search(house, "查询明天的天气")
    assert (found, "weather" in listed) == (["parcelTracker"], True)


def test_the_list_has_only_what_the_caller_may_use(house):
    guests = search(house, "开门", user="kid")[1]
    assert ("music_play" in guests, "door_unlock" in guests, "resident_list" in guests) == (True, False, False)
    house.use("resident_create", name="clerk", instructions="", tools=["weather"])
    assert list(search(house, "开门", resident="clerk")[1]) == ["weather"]
    house.use_approved("resident_destroy", name="clerk")


def test_triage_is_listed_only_what_reads(launch):
    wakeful = launch(WAKEFUL_TRIAGE_AFTER_S=0)
    wakeful.add_plugin("house", HOUSE)
    wakeful.begin("a long task")
    listed = search(wakeful, "开门")[1]
    assert ("weather" in listed, "door_unlock" in listed) == (True, False)


def test_a_list_of_hundreds_fits_by_folding_the_largest_families(house):
    house.add_plugin("servers", SERVERS)
    assert len(house.use("tool_search", query="播放音乐")) <= 8000
    listed = search(house, "播放音乐")[1]
    assert listed["music_play"] == "Play a song on a speaker."
    assert listed["github_* (250)"].startswith("does_something_dull_0, ")
    assert {"jira_* (120)", "maps_does_something_dull_19"} <= set(listed)
