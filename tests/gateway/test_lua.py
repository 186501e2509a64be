"""The sandbox that adapters run in."""

import msgspec
import pytest

from wakeful_gateway.scripting.lua import Script, ScriptError, slot


def script(body):
    return Script("probe.lua", f"return {{ fine = function() return 1 end,\nrun = function(input)\n{body}\nend }}")


@pytest.mark.parametrize(
    "name",
    ["os", "io", "debug", "package", "load", "dofile", "python", "_G", "pcall", "coroutine", "('').dump"],
)
def test_nothing_but_pure_functions_is_in_reach(name):
    assert script(f"return type({name})").call("run") == "nil"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("os.exit()", r"probe\.lua:3: attempt to index a nil value \(global 'os'\)"),
        ("while true do end", r"probe\.lua:3: ran for over 1 s"),
        ("return ('x'):rep(1e9)", r"probe\.lua:3: not enough memory"),
        ("local t = {} while true do t = { t, ('x'):rep(500) } end", r"probe\.lua:3: not enough memory"),
        ("error({})", r"probe\.lua:3: table"),
        ("require('os')", r"probe\.lua:3: there is no bundled module os"),
        ("require('../sandbox')", r"probe\.lua:3: there is no bundled module"),
        ("local function f() return 1 + f() end f()", r"probe\.lua:3: (stack overflow|not enough memory)"),
        ("local t = {} t.t = t return t", "tables deep"),
        ("local t = {1} for _ = 1, 40 do t = {t, t} end return t", "over 200,000 values"),
        ("return { tostring }", "holds a function"),
        ("return '\\xff'", "utf-8"),
    ],
)
def test_a_script_that_misbehaves_fails_that_call_alone(body, cause):
    misbehaving = script(body)
    with pytest.raises(ScriptError, match=cause):
        misbehaving.call("run")
    assert misbehaving.call("fine") == 1


@pytest.mark.parametrize(
    ("source", "cause"),
    [("\nreturn {", r"probe\.lua:2:"), ("\x1bLua", "binary chunk"), ("return 1", "must return a table")],
)
def test_a_script_that_cannot_load_says_why(source, cause):
    with pytest.raises(ScriptError, match=cause):
        Script("probe.lua", source)


def test_data_passes_through_and_json_is_spliced_in():
    echo = script("return { input.data, raw_json('[]'), { 0, input.history } }")
    result = echo.call("run", {"data": {"b": [1.5, True], "a": "你好"}, "history": slot("h")}, slots={"h": b"1,2"})
    assert msgspec.json.encode(result).decode() == '[{"a":"你好","b":[1.5,true]},[],[0,1,2]]'


def test_a_module_is_loaded_once_and_is_in_the_same_sandbox():
    source = "return { run = function() return { require('m') == require('m'), require('m').sees } end }"
    assert Script("probe.lua", source, {"m": "return { sees = type(os) }"}).call("run") == [True, "nil"]


@pytest.mark.parametrize("module", ["return nil + 1", "while true do end"])
def test_a_failure_in_a_module_names_both_lines(module):
    with pytest.raises(ScriptError, match=r"probe\.lua:2: bundled/m\.lua:1:"):
        Script("probe.lua", "\nlocal m = require('m')\nreturn m", {"m": module})
