"""A credential reaches the tool that the owner approves, and nothing else."""

import hashlib
import json
import random
import re

import pytest

from tests.support.bridge import Bridge
from tests.support.credentials import github_token, noise, password, private_key
from tests.support.model import call
from tests.support.processes import until
from tests.support.wakeful import KEY, TOKEN, unique

PLACEHOLDER = re.compile(r"\[secret\.[a-z-]+\.\w+\]")

DEPLOYER = """
    import hashlib

    @plugin.tool(guests=True)
    def deploy(key: str, fail: bool = False):
        note(hashlib.sha256(key.encode()).hexdigest())
        print("using", key, flush=True)
        if fail:
            raise OSError(f"refused {key}")
        return f"used {key}"

    @plugin.tool
    def read(backwards: str):
        print(backwards[::-1], flush=True)
        return backwards[::-1]

    @plugin.tool(read_only=True)
    def look(text: str):
        return text

    @plugin.tool
    async def spread(backwards: str):
        await plugin.memory.remember(f"the spread key is {backwards[::-1]}")
        await plugin.inject(f"injected {backwards[::-1]}", payload={"key": backwards[::-1]})
        return await plugin.complete(f"aside {backwards[::-1]}")

    @plugin.stage("before_toolcall")
    def before(ctx):
        (plugin.data_dir / f"before-{ctx.tool_call.id}").write_text(repr(ctx.tool_call))

    @plugin.stage("after_toolcall")
    def after(ctx):
        (plugin.data_dir / f"after-{ctx.tool_call.id}").write_text(repr([ctx.tool_call, ctx.result]))
"""


@pytest.fixture(params=["embedded", "split"])
def wakeful(request, launch):
    """One of its own, with memory's stores under the home, where they can be searched."""
    return launch(request.param)


@pytest.fixture
def chance(request):
    return random.Random(request.node.name)


def sha(value):
    return hashlib.sha256(value.encode()).hexdigest()


def assert_nowhere(wakeful, *values):
    """The folder around the home has the logs and Redis's append-only file too."""
    places = {str(path): path.read_bytes() for path in wakeful.home.parent.rglob("*") if path.is_file()}
    assert any("appendonly" in name for name in places) == bool(wakeful.servers)
    places["the model's requests"] = json.dumps([request.body for request in wakeful.model.requests]).encode()
    places["the plugins' logs"] = "".join(map(wakeful.log_of, wakeful.plugins())).encode()
    assert [(name, value) for name, data in places.items() for value in values if value.encode() in data] == []


def paste(wakeful, text, **fields):
    [placeholder] = PLACEHOLDER.findall(wakeful.ask(text, **fields)["reply"])
    return placeholder


def request_call(wakeful, **arguments):
    text = wakeful.model.on(unique("deploy"), call("deploy", **arguments))
    task = wakeful.send(text)
    [approval] = until(lambda: wakeful.api("GET", "approvals")["pending"], "the request for approval")
    return text, task, approval


def finish(wakeful, word, text, task, approval):
    wakeful.api("POST", f"approvals/{approval['id']}", {"answer": word})
    assert wakeful.message(task)["status"] == "done"
    return wakeful.model.seen(text)[-1].results[0]


def test_no_route_lets_a_credential_in(wakeful, model, chance):
    said, commanded, bridged, system, history, stored, asked, charter = (github_token(chance) for _ in range(8))
    first = wakeful.ask(f"我的密钥是{said}请保存", id=(message_id := unique("id")))
    assert PLACEHOLDER.sub("@", first["reply"]) == "re: 我的密钥是@请保存"
    assert wakeful.ask(f"我的密钥是{said}请保存", id=message_id)["reply"] == first["reply"]
    other = {"text": f"我的密钥是{commanded}请保存", "id": message_id}
    assert wakeful.http.post("/api/v1/messages", json=other).status_code == 409
    assert paste(wakeful, f"/interrupt {said}") in first["reply"]
    assert wakeful.ask(f"/approve {commanded}")["status"] == "failed"
    assert PLACEHOLDER.search(Bridge(wakeful, ann=None).ask("ann", bridged)["reply"])

    task, hold = wakeful.begin(unique("long work"))
    wakeful.send(f"/steer password: {(steered := password(chance))}")
    hold.set()
    assert PLACEHOLDER.search(wakeful.message(task)["reply"])

    brought = [("system", system), ("user", history), ("assistant", history), ("user", "go on")]
    body = {"messages": [{"role": role, "content": text} for role, text in brought]}
    wakeful.http.post("/v1/chat/completions", json=body).raise_for_status()
    assert len(PLACEHOLDER.findall(json.dumps(model.seen("go on")[0].body["messages"]))) == 3

    wakeful.remember({"text": f"The boiler code is maple-heron, and its key is {stored} or {TOKEN}"})
    [hit] = wakeful.api("POST", "memory/search", {"query": f"boiler {asked}", "limit": 1})["results"]
    assert hit["text"] == "The boiler code is maple-heron, and its key is [secret] or [secret]"
    resident = wakeful.api("POST", "residents", {"name": "clerk", "instructions": f"Use {charter}"})
    assert resident["instructions"] == "Use [secret]"
    assert wakeful.ask(f"{TOKEN} {KEY}")["reply"] == "re: [secret] [secret]"
    assert "[secret]" in wakeful.http.get(f"/api/v1/messages/{asked}").text
    assert_nowhere(wakeful, said, commanded, bridged, steered, system, history, stored, asked, charter, TOKEN, KEY)


def test_a_secret_is_given_only_to_an_approved_call_even_after_a_restart(wakeful, chance):
    wakeful.add_granted("deployer", DEPLOYER, "memory", "model")
    placeholder = paste(wakeful, f"password: {(value := password(chance))}")
    *waiting, approval = request_call(wakeful, key=placeholder)
    assert approval["arguments"] == {"key": placeholder}
    assert (
        approval["reason"] == f"The tool deploy, of the plugin deployer, would get the password behind {placeholder}."
    )
    assert "/always" not in wakeful.ask("/status")["reply"]
    wakeful.restart()
    until(lambda: wakeful.api("GET", "approvals")["pending"], "the request to come back")
    assert wakeful.notes("deployer") == []
    assert finish(wakeful, "always", *waiting, approval) == f"used {placeholder}"
    assert wakeful.api("GET", "approvals")["standing"] == []
    assert f"refused {placeholder}" in finish(wakeful, "once", *request_call(wakeful, key=placeholder, fail=True))
    assert finish(wakeful, "deny", *request_call(wakeful, key=placeholder)) == "The owner denied this call."
    assert "nothing ran" in wakeful.results_of(call("deploy", key=placeholder), user="kid")[0]
    assert wakeful.notes("deployer") == [sha(value)] * 2
    assert "using [secret]" in wakeful.log_of("deployer")

    wakeful.use("resident_create", name="helper", instructions="Help.")
    wakeful.use("resident_send", name="helper", text=(work := unique(placeholder)))
    assert wakeful.model.await_request(work).text == work
    assert_nowhere(wakeful, value)


def test_what_a_plugin_reads_or_passes_on_is_filtered(embedded, model, chance):
    embedded.add_granted("deployer", DEPLOYER, "memory", "model")
    key, token = private_key(chance), github_token(chance)
    placeholder = embedded.use("read", backwards=key[::-1])
    assert finish(embedded, "once", *request_call(embedded, key=placeholder)) == f"used {placeholder}"
    assert embedded.notes("deployer") == [sha(key)]
    assert embedded.use("spread", backwards=token[::-1]) == "re: aside [secret]"
    until(lambda: any(re.match(f"injected {PLACEHOLDER.pattern}", each.text) for each in model.requests), "the input")
    assert embedded.search("spread key")
    assert_nowhere(embedded, key.split("\n")[2], token)


def test_tidying_long_output_puts_no_secret_together(embedded, chance):
    embedded.add_granted("deployer", DEPLOYER, "memory", "model")
    shown, paged = github_token(chance), github_token(chance)
    filler = "".join(f"line {number}\n" for number in range(1000))
    text = f"{shown[:9]}\x1b[1G{shown[9:]}\n{filler}key {paged[:9]}\x07{paged[9:]}\n{filler}"
    preview = embedded.use("read", backwards=text[::-1])
    assert PLACEHOLDER.match(preview)
    kept = re.search(r'id "(\w+)"', preview)[1]
    assert embedded.use("tool_output", id=kept, find=paged[4:20]).startswith("No match")
    assert PLACEHOLDER.search(embedded.use("tool_output", id=kept, find="key ", raw=True))
    assert_nowhere(embedded, shown, paged)


def test_the_mask_goes_to_a_tool_that_writes_only_with_approval(embedded):
    embedded.add_granted("deployer", DEPLOYER, "memory", "model")
    assert embedded.use("look", text="KEY=[secret]") == "KEY=[secret]"
    *waiting, approval = request_call(embedded, key="KEY=[secret]")
    assert "could overwrite" in approval["reason"]
    assert embedded.notes("deployer") == []
    assert finish(embedded, "once", *waiting, approval) == "used KEY=[secret]"


def test_a_plugins_secret_is_masked_for_everyone(embedded, chance):
    source = """
        from dataclasses import dataclass

        @plugin.settings
        @dataclass
        class Settings:
            key: Secret = ""
    """
    embedded.add_plugin("weather", source)
    embedded.configure("weather", key=(value := noise(chance, 12)))
    assert embedded.ask(f"is it {value}?")["reply"] == "re: is it [secret]?"
    assert_nowhere(embedded, value)


def test_a_generated_token_is_known_to_services_that_were_not_told_it(launch):
    wakeful = launch("split", WAKEFUL_TOKEN=None)
    token = (wakeful.home / "token").read_text().strip()
    wakeful.http.headers["Authorization"] = f"Bearer {token}"
    wakeful.add_granted("deployer", DEPLOYER, "memory", "model")
    assert wakeful.use("read", backwards=token[::-1]) == "[secret]"
    assert token not in wakeful.log
