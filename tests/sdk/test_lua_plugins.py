"""Lua plugins, in a running Wakeful. Most tests share one plugin, whose tool `run` runs the Lua that it is given."""

import json
import re
import shutil
import textwrap
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.model import call, call_all
from tests.support.prepare import ROOT
from tests.support.processes import free_port, until
from tests.support.wakeful import Wakeful, unique
from wakeful_sdk.testing import Harness

pytestmark = pytest.mark.slow

KIT = """\
function note(text)
  local file <close> = assert(io.open(plugin.data_dir .. "/notes", "a"))
  file:write(text, "\\n")
end
json, http, on = plugin.json, plugin.http, {}

plugin.tool("run", { params = { code = "string", value = "object?" }, guests = true, parallel = true },
  function(args, ctx) return assert(load(args.code, "@code.lua"))(args.value, ctx) end)
plugin.tool("echo", { parameters = { type = "object", properties = {}, required = {} } }, function(args)
  return args
end)
plugin.tool("typed", {
  description = "Has every kind of field.",
  params = {
    from = "string",
    count = { type = "integer", default = 2, minimum = 1 },
    tags = { type = "string[]", default = {} },
    note = "string?",
  },
}, function(args) return args end)
plugin.tool("weigh", { params = { files = "media[]" } }, function(args)
  local file = args.files[1]
  return { file.mime, file.data:byte(1, -1) }
end)

for _, stage in ipairs { "on_input", "pre_action", "post_action", "after_toolcall", "before_output" } do
  plugin.stage(stage, function(ctx) if on[stage] then return on[stage](ctx) end end)
end
plugin.stage("before_toolcall", { guard = true }, function(ctx)
  if on.guard and ctx.tool_call.name == "echo" then return on.guard(ctx) end
end)
plugin.on_event("kit.ping", function(event) note(event.text .. event.data.number) end)
plugin.command("shout", function(argument, ctx) return argument:upper() .. tostring(ctx.sender.is_owner) end)
plugin.output_channel("door", function(message) note("sent " .. message.text) end)
door = plugin.input_channel("door")
plugin.route("POST", "/size", function(request) return { request.path, #request.body } end)
plugin.cleaner("trim", function(text) return text:match("%S+") end)
"""
KIT_FILES = {
    "plugin.lua": KIT.encode(),
    "plugin.toml": b'capabilities = ["memory", "model", "routes"]',
    "lib/words.lua": 'plugin.sleep(0)\r\nreturn { hello = "你好，世界" }'.encode(),
    "marked.lua": '#!/usr/bin/lua\r\nreturn "你好"'.encode("utf-8-sig"),
    "wide/init.lua": 'return "你好"'.encode(),
    "circle.lua": b'local again = require("circle")',
    "broken.lua": b"\nlocal = 1",
}
AWKWARD = {
    "z": [],
    "a": {},
    "m": [None, 1, 1.0, False, [[], {}]],
    "n": None,
    "long": 2**70,
    "text": "你\0好",
    "1": "007",
}


class Site(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        query, body = parse_qs(url.query), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = {
            "summary": f"Sun in {url.query}",
            "request": f"{self.command} {self.path}",
            "type": self.headers["Content-Type"],
            "key": self.headers["X-Key"],
            "body": body.decode("latin-1"),
        }
        content, charset = ("你好".encode("gbk"), "gbk") if url.path == "/gbk" else (json.dumps(seen).encode(), "utf-8")
        if url.path == "/hang":
            self.server.is_closing.wait()
        with suppress(ConnectionError):
            self.send_response(302 if "to" in query else int(query.get("status", [200])[0]))
            self.send_header("Location", query.get("to", [""])[0])
            self.send_header("Content-Type", f"text/plain; charset={charset}")
            self.send_header("Content-Length", str(len(content) + (url.path == "/cut")))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = answer  # noqa: N815

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.is_closing = threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.is_closing.set()
        server.shutdown()


@pytest.fixture(scope="module")
def site():
    with serving() as url:
        yield url


class LuaWakeful(Wakeful):
    def lua(self, code, **arguments):
        return self.use("run", code=code, **arguments)

    def each(self, *codes):
        return self.results_of(call_all(*(("run", {"code": code}) for code in codes)))

    @contextmanager
    def scripts(self, **sources):
        for name, source in sources.items():
            draft = self.home / "plugins" / f".{name}"
            draft.write_text(textwrap.dedent(source))
            draft.replace(draft.with_name(f"{name}.lua"))
        try:
            yield {name: self.await_plugin(name) for name in sources}
        finally:
            for name in sources:
                (self.home / "plugins" / f"{name}.lua").unlink()
            until(lambda: not sources.keys() & self.plugins().keys(), "the plugins to go")


@pytest.fixture(scope="module")
def _with_kit(tmp_path_factory, _model_server):
    folder = tmp_path_factory.mktemp("wakeful")
    for name, data in KIT_FILES.items():
        (folder / "kit" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "kit" / name).write_bytes(data)
    with closing(LuaWakeful(folder, _model_server)) as wakeful:
        shutil.move(folder / "kit", wakeful.home / "plugins")
        wakeful.start().await_plugin("kit")
        assert wakeful.grant("kit", "memory", "model", "routes")["error"] is None
        yield wakeful


@pytest.fixture
def wakeful(_with_kit, model):
    yield _with_kit
    _with_kit.stop(all=True)
    assert _with_kit.lua("on = {} os.remove('notes') return 'clean'") == "clean"
    assert _with_kit.plugins()["kit"]["restarts"] == 0
    assert "hit a bug" not in _with_kit.log


def check_each(wakeful, expected):
    assert dict(zip(expected, wakeful.each(*expected), strict=True)) == expected


def check_failures(wakeful, expected):
    for (code, cause), result in zip(expected.items(), wakeful.each(*expected), strict=True):
        assert result.startswith("Error: "), code
        assert cause in result


def test_the_manuals_example(wakeful, site):
    [example] = re.findall(r"```lua\n(.*?)```", (ROOT / "docs/plugin-lua.md").read_text(), re.DOTALL)
    with wakeful.scripts(weather=example) as states:
        assert (states["weather"]["state"], states["weather"]["needs"]) == ("unconfigured", "the setting url")
        assert wakeful.configure("weather", url=site)["tools"] == ["forecast"]
        calls = call_all(("forecast", {"city": "007"}), ("forecast", {"city": "Oslo", "days": 4}))
        results = wakeful.results_of(calls, user="ada")
    assert results == ["Sun in city=007&days=1&units=metric", "Guests get three days at most."]
    assert (wakeful.home / "data/plugins/weather/asked.txt").read_text() == "ada asked about 007\n"


def test_fields_become_a_schema_and_defaults_are_filled_in(wakeful, model):
    assert json.loads(wakeful.use("typed", **{"from": "007"})) == {"from": "007", "count": 2, "tags": []}
    assert '"count":3,' in wakeful.use("typed", **{"from": "", "count": 3.0})
    assert wakeful.use("typed").startswith("Error: ")
    schemas = model.requests[-1].schemas
    assert schemas["typed"]["description"] == "Has every kind of field."
    assert schemas["typed"]["parameters"] == {
        "type": "object",
        "properties": {
            "count": {"type": "integer", "default": 2, "minimum": 1},
            "from": {"type": "string"},
            "note": {"type": "string"},
            "tags": {"type": "array", "items": {"type": "string"}, "default": []},
        },
        "required": ["from"],
    }
    assert schemas["echo"]["parameters"] == {"type": "object", "properties": {}, "required": []}


def test_results_and_errors(wakeful):
    expected = {
        "return 1 << 62": str(2**62),
        "return false": "false",
        "return ('a-b'):gsub('-', '+')": "a+b",
        "return { b = {}, a = json.list(), c = json.null }": '{"a":[],"b":{},"c":null}',
        "return select(2, ...).sender": '{"is_owner":true}',
        "return plugin.name": "kit",
        "\nerror('it broke')": "Error: code.lua:2: it broke",
        "error({ message = 'a table' })": "Error: code.lua:1: a table",
        "error('my words', 0)": "Error: my words",
        "return nil, 'my words'": "Error: my words",
        "return select(2, pcall(plugin.sleep))": "code.lua:1: plugin.sleep: the argument seconds is missing",
        "local own = next; next = nil; local text = json.encode({ a = 1 }); next = own; return text": '{"a":1}',
        "print('for', 'the log')": "(no output)",
    }
    check_each(wakeful, expected)
    until(lambda: re.search(r"for\s+the log", wakeful.log_of("kit")), "the printed line")
    assert "code.lua:2: in main chunk" in wakeful.log_of("kit")


def test_what_is_not_data_is_refused_with_its_path(wakeful):
    expected = {
        "return { a = { '\\xff' } }": "result.a[1] is not UTF-8",
        "return { ['\\xff'] = 1 }": "result has a key that is not UTF-8",
        "local t = {} t.me = t return t": "result.me is a table that contains itself",
        "local t = {} for _ = 1, 500 do t = { t } end return t": "is nested over 100 deep",
        "return { 1, nil, 3 }": "is a list with holes",
        "return { 1, a = 2 }": "is both a list and a table of names",
        "return { n = 0 / 0 }": "result.n is not a finite number",
        "return print": "result is a function",
        "return plugin.media(7)": "is media whose data, mime or name is not a string",
        "json.decode('{')": "code.lua:1: plugin.json.decode: ",
        "json.decode(('['):rep(200) .. (']'):rep(200))": "nested over 100 deep",
        "error('\\xff', 0)": "\ufffd",
        "local function f() return 1 + f() end f()": "stack overflow",
        "coroutine.yield()": "attempt to yield from outside a coroutine",
        "plugin.inject('x', { priorty = 1 })": "there is no 'priorty' in options",
        "plugin.inject('x', { context_policy = 'all' })": "options.context_policy",
    }
    check_failures(wakeful, expected)


def test_python_is_out_of_reach(wakeful):
    expected = {
        "return { python, package.loaded.python, package.loadlib, debug.getupvalue, dofile, loadfile }": "{}",
        "return type(select(2, pcall(json.decode, '{')))": "string",
        "return select(2, load(string.dump(function() end)))": "attempt to load a binary chunk (mode is 't')",
        "return require('debug').getregistry == nil": "true",
    }
    check_each(wakeful, expected)


def test_require_reads_files_as_people_save_them(wakeful):
    greetings = "return { require('lib.words').hello, require('marked'), require('wide') }"
    assert json.loads(wakeful.lua(greetings)) == ["你好，世界", "你好", "你好"]
    expected = {
        "require('absent')": "code.lua:1: require: there is no absent.lua",
        "require('../kit/marked')": "is not a module's name",
        "require('circle')": "circle.lua requires itself",
        "require('broken')": "broken.lua:2: <name> expected",
    }
    check_failures(wakeful, expected)


def test_what_a_script_leaves_alone_comes_back_exactly(wakeful, model):
    """The call passes through the kit's handlers, and so do the tools' schemas."""
    exact = json.dumps(AWKWARD, ensure_ascii=False, separators=(",", ":"))
    assert wakeful.lua("return (...)", value=AWKWARD) == exact
    assert wakeful.lua("return json.encode(json.decode(json.encode((...))))", value=AWKWARD) == exact
    [sent] = model.requests[-1].body["messages"][-2]["tool_calls"]
    assert json.dumps(json.loads(sent["function"]["arguments"])["value"]) == json.dumps(AWKWARD)


def test_handlers_change_their_context(wakeful, model):
    wakeful.lua("""
        function on.on_input(ctx)
          if ctx.text == "ping" then ctx:answer("pong") end
          if ctx.text == "rude" then ctx:deny("be kind") end
        end
        function on.pre_action(ctx)
          if ctx.messages[#ctx.messages].text:find("bare$") then ctx.tools, ctx.system = {}, "Be brief." end
        end
        function on.guard(ctx) ctx.tool_call.arguments.added = true end
        function on.before_output(ctx) ctx.text = ctx.text .. (ctx.extra.mark or "") end
    """)
    assert wakeful.ask("ping")["reply"] == "pong"
    assert "be kind" in wakeful.ask("rude")["error"]
    wakeful.ask("bare")
    [seen] = model.seen("bare")
    assert (seen.schemas, seen.body["messages"][0]["content"]) == ({}, "Be brief.")
    assert wakeful.use("echo", given=1) == '{"given":1,"added":true}'
    injected = wakeful.lua("return plugin.inject('hello', { payload = { mark = '!' }, no_memory = true, media = {} })")
    assert wakeful.message(injected)["reply"] == "re: hello!"


def test_a_guard_can_ask_for_approval(wakeful, model):
    wakeful.lua("function on.guard(ctx) ctx:require_approval('That is a lot.') end")
    wakeful.send(model.on("pay", call("echo")))
    [approval] = until(lambda: wakeful.api("GET", "approvals")["pending"], "the request for approval")
    assert "That is a lot." in approval.values()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("error('oops')", "code.lua:1: oops"),
        ("return false", "a handler returns nothing"),
        ("return nil, 'no way'", "no way"),
        ("ctx.denied = true", "there is no 'denied' in ctx"),
        ("ctx.deny('no')", "call it with a colon"),
        ("ctx.tool_call.arguments.me = ctx", "ctx.tool_call.arguments.me is a table that contains itself"),
    ],
)
def test_a_guard_fails_closed(wakeful, body, cause):
    wakeful.lua(f"function on.guard(ctx) {body} end")
    assert "unguarded" not in wakeful.use("echo", text="unguarded")
    wakeful.await_error("kit", cause)


def test_media_goes_out_and_comes_back(wakeful):
    result = wakeful.lua("return 'Here.', plugin.media('\\xff\\0\\1', 'image/png', 'dot.png')")
    assert result.startswith("Here.")
    [reference] = re.findall(r"\[image/png .*?\]", result)
    assert json.loads(wakeful.use("weigh", files=[reference])) == ["image/png", 255, 0, 1]


def test_events_commands_channels_and_late_tools(wakeful):
    wakeful.lua("plugin.emit('ping', 'number ', { number = 7 })")
    assert wakeful.await_notes("kit") == ["number 7"]
    wakeful.lua("door:inject('knock')")
    assert wakeful.await_notes("kit", 2)[1] == "sent re: knock"
    assert wakeful.lua("return door:ask('who?', { priority = 2, cleaner_name = 'trim' })") == "re: who?"
    assert wakeful.ask("/shout quiet ")["reply"] == "QUIETtrue"
    wakeful.lua("plugin.tool('late', function() plugin.unregister('tool', 'late') return 'once' end)")
    assert wakeful.use("late") == "once"
    assert "late" not in wakeful.plugins()["kit"]["tools"]


def test_memory_the_model_and_routes(wakeful):
    notes = """
        local id = plugin.memory.remember("the heron nests by the weir", { id = "heron" })
        local found = plugin.memory.search("heron weir", { limit = 1 })[1]
        plugin.memory.forget(id)
        return found.text
    """
    assert "the heron nests by the weir" in wakeful.lua(notes)
    assert (
        wakeful.lua("return plugin.complete({ { role = 'user', text = 'hi' } }, { system = 'Be brief.' })") == "re: hi"
    )
    assert wakeful.http.post("/plugins/kit/size", content=b"\xff\0").json() == ["/size", 2]


def test_http_sends_what_it_is_given(wakeful, site):
    def seen(request):
        return json.loads(wakeful.lua(f"return http.{request}.text"))

    query = "{ query = { id = '007', on = true, n = { 1, 2.5 }, q = 'a&b 好' } }"
    expected = "GET /%E5%A5%BD?a=1&id=007&n=1&n=2.5&on=true&q=a%26b%20%E5%A5%BD"
    assert seen(f"get('{site}/好?a=1', {query})")["request"] == expected
    posted = seen(f"post('{site}', {{ json = {{ a = json.list() }} }})")
    assert (posted["type"], posted["body"]) == ("application/json", '{"a":[]}')
    assert seen(f"post('{site}', {{ form = {{ a = '1 2' }} }})")["body"] == "a=1%202"
    put = seen(f"put('{site}', {{ body = '\\xff', headers = {{ ['content-type'] = 'a/b' }} }})")
    assert (put["request"], put["type"], put["body"]) == ("PUT /", "a/b", "\xff")

    redirected = "get('{}', {{ query = {{ to = '{}/end' }}, headers = {{ ['X-Key'] = 'k' }} }})"
    assert seen(redirected.format(site, site))["key"] == "k"
    with serving() as elsewhere:
        assert seen(redirected.format(site, elsewhere))["key"] is None


def test_http_returns_any_status_and_raises_for_no_answer(wakeful, site):
    expected = {
        f"local r = http.get('{site}?status=503') return {{ r.status, r.ok }}": "[503,false]",
        f"local r = http.get('{site}/gbk') return {{ r.text, #r.body, r.headers['content-length'] }}": '["你好",4,"4"]',
        f"return http.get('{site}?to=file:///absent').status": "302",
    }
    check_each(wakeful, expected)
    closed = f"127.0.0.1:{free_port()}"
    expected = {
        "http.get('file:///absent')": "must start with http:// or https://",
        f"http.get('http://{closed}/?key=secret')": f"code.lua:1: plugin.http.request: the request to {closed} failed",
        f"http.get('{site}/hang', {{ timeout_s = 0.1 }})": "did not answer within 0.1 s",
        f"http.get('{site}', {{ limit_bytes = 10 }})": "over the limit of 10 bytes",
        f"http.get('{site}/cut')": "ended 1 bytes early",
        f"http.get('{site}', {{ headers = {{ a = 'b\\r\\nc: d' }} }})": "holds a line break",
    }
    check_failures(wakeful, expected)


def test_a_call_that_waits_holds_up_no_other(wakeful):
    meet = "on.{0} = true repeat plugin.sleep(0.01) until on.{1} return 'met'"
    assert wakeful.each(meet.format("left", "right"), meet.format("right", "left")) == ["met", "met"]
    # The reply passes through the handlers of the plugin that is waiting for it.
    assert wakeful.lua("return plugin.ask('inner', { priority = 2 })") == "re: inner"


def test_a_scripts_own_coroutines_can_wait(wakeful):
    nested = """
        local inner = coroutine.wrap(function() for n = 1, 2 do plugin.sleep(0) coroutine.yield(n) end end)
        local outer = coroutine.wrap(function() for n in inner do coroutine.yield(n * 10) end end)
        return { outer(), outer() }
    """
    assert wakeful.lua(nested) == "[10,20]"
    assert wakeful.lua("return (('a'):gsub('.', json.encode))") == '"a"'
    assert "nothing can wait inside" in wakeful.lua("('a'):gsub('.', function() plugin.sleep(0) end)")


@pytest.mark.parametrize(
    "endless",
    [
        "pcall(plugin.sleep, 600)",
        "http.get('{site}/hang')",
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "while true do pcall(coroutine.wrap(function() while true do end end)) end",
    ],
)
def test_a_stop_ends_a_call_and_spares_the_state(wakeful, model, site, endless):
    code = f"""
        local _ <close> = setmetatable({{}}, {{ __close = function() on.ending = "closed" end }})
        note("begun")
        {endless.format(site=site)}
        note("ran on")
    """
    message_id = wakeful.send(model.on(unique("go on"), call("run", code=code)))
    wakeful.await_notes("kit")
    wakeful.stop()
    assert wakeful.message(message_id)["status"] == "stopped"
    assert wakeful.lua("return on.ending") == "closed"
    assert wakeful.notes("kit") == ["begun"]


def test_settings_hooks_and_tasks(wakeful):
    source = """
        local settings = plugin.settings {
          ["api-key"] = { type = "string", secret = true },
          tags = { type = "string[]", default = {} },
          limit = "integer?",
        }
        local function note(text) assert(io.open("notes", "a")):write(text, "\\n"):close() end
        plugin.on_start(function() note(plugin.json.encode { #settings["api-key"], settings.tags, settings.limit }) end)
        plugin.task({ every_s = 600 }, function() note(plugin.ask("from a task")) end)
        plugin.on_stop(function() note("stopped") end)
    """
    with wakeful.scripts(life=source) as states:
        assert states["life"]["needs"] == "the setting api-key"
        wakeful.configure("life", **{"api-key": "correct-horse"})
        shown = wakeful.api("GET", "plugins/life/settings")
        assert (shown["values"], shown["secrets_set"]) == ({}, ["api-key"])
        wakeful.await_notes("life", 2)
    assert wakeful.await_notes("life", 3) == ["[13,[]]", "re: from a task", "stopped"]


def test_a_script_that_cannot_load_says_where_and_why(wakeful):
    sources = {
        "syntax": "\n\nif then",
        "option": "\nplugin.tool('t', { guest = true }, print)",
        "stage": "plugin.stage('before_lunch', print)",
        "field": "plugin.tool('t', { params = { city = 'text' } }, print)",
        "lacking": "plugin.needs('pandoc')",
    }
    with wakeful.scripts(**sources) as states:
        assert "syntax.lua:3: unexpected symbol near 'then'" in states["syntax"]["error"]
        assert "option.lua:2: plugin.tool: there is no 'guest' in options" in states["option"]["error"]
        assert "stage.lua:1: plugin.stage: there is no stage 'before_lunch'" in states["stage"]["error"]
        assert "field.lua:1: plugin.tool: city needs a type" in states["field"]["error"]
        assert (states["lacking"]["state"], states["lacking"]["needs"]) == ("unconfigured", "pandoc")


def test_a_script_is_told_its_topic_and_can_name_one(tmp_path):
    (script := tmp_path / "echo.lua").write_text("""
local door = plugin.input_channel("door")
plugin.stage("on_input", function(ctx)
  plugin.inject("one", {topic = ctx.topic})
  door:inject("two", {account = "ann", thread = "7", topic = "A/B"})
end)
""")
    with Harness(script) as kit:
        kit.ask("hello", topic="garden")
        assert [(each.thread, each.topic) for each in kit.injected] == [(None, "garden"), ("7", "A/B")]
