"""The SDK by itself, as a plugin's author meets it."""

import re
import sys
from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Meta

from wakeful_sdk import (
    NotConfiguredError,
    Plugin,
    ToolContext,
    channel_name,
    require_libraries,
    write_whole,
)


def test_a_decorated_function_is_still_a_plain_function():
    plugin = Plugin("sums")

    @plugin.tool(name="plus")
    def add(a: int, b: int) -> int:
        return a + b

    assert add(1, 2) == 3
    with pytest.raises(ValueError, match="already has a tool named 'plus'"):
        plugin.tool(name="plus")(add)


def test_annotations_become_the_schema():
    plugin = Plugin("weather")

    @plugin.tool
    def forecast(
        context: ToolContext,
        city: Annotated[str, Meta(description="Where")],
        unit: Literal["C", "F"] = "C",
        days: list[int] = [1],  # noqa: B006
        anything=None,
    ): ...

    assert plugin._host.offers["tool", "forecast"].offer.parameters["properties"] == {
        "city": {"type": "string", "description": "Where"},
        "unit": {"enum": ["C", "F"], "default": "C"},
        "days": {"type": "array", "items": {"type": "integer"}},
        "anything": {"default": None},
    }


@given(st.lists(st.text(st.characters(), max_size=80) | st.sampled_from(["a/b", "a_b", "a b", ""]), unique=True))
def test_every_outside_id_gets_a_legal_channel_name_of_its_own(ids):
    names = [channel_name(each) for each in ids]
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", f"output_send__{name}") and name for name in names)
    assert len(set(names)) == len(ids)
    assert [channel_name(name) for name in names] == names


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"context_policy": "squash"}, "context_policy"), ({"timeout_s": -1}, "timeout_s"), ({"guest": 1}, "'guest'")],
)
def test_a_wrong_option_is_named(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        Plugin("x").tool(name="t", **options)(lambda: None)


def test_missing_libraries_are_named_and_none_is_imported():
    require_libraries("this", install="zen")
    assert "this" not in sys.modules
    with pytest.raises(NotConfiguredError, match=r"^the libraries absent_a, absent_b: pip install 'some\[extra]'$"):
        require_libraries("absent_a", "json", "absent_b", install="some[extra]")


def test_a_file_is_written_whole_or_left_as_it_was(tmp_path):
    write_whole(path := tmp_path / "state", b"one")
    path.chmod(0o640)
    write_whole(path, b"two")
    with pytest.raises(TypeError):
        write_whole(path, "not bytes")
    assert (path.read_bytes(), path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == (b"two", 0o640, [path])
