"""The conformance suite that every chat channel passes. A test module derives a class from it, with its `Service`."""

import hashlib
import os
import re
import shutil
import signal
import threading
from contextlib import ExitStack, closing

import pytest

from tests.plugins.channels.servers.chat import File
from tests.plugins.channels.servers.transcriber import Transcriber
from tests.support.model import call, say
from tests.support.processes import until
from tests.support.wakeful import Wakeful, unique

KIT = """
@plugin.tool(sensitive=True)
def unlock() -> str:
    return "unlocked"
@plugin.tool(sensitive=True)
def publish(text: str) -> str:
    return "published"
@plugin.tool(guests=True, effect="shapes")
def plan() -> str:
    return "planned"
@plugin.tool
def ledger() -> str:
    return "the owner's"
"""


def needs(feature):
    def mark(test):
        test.feature = feature
        return test

    return mark


class ChatConformance:
    Service = None

    def __init_subclass__(cls):
        for name, test in vars(ChatConformance).items():
            if getattr(test, "feature", None) not in (None, *cls.Service.features):
                setattr(cls, name, None)

    pytestmark = pytest.mark.timeout(240)

    @pytest.fixture(scope="class")
    @classmethod
    def _running(cls, tmp_path_factory, _model_server):
        settings = {"WAKEFUL_BUNDLED_PLUGINS": cls.Service.plugin, "no_proxy": "127.0.0.1,localhost"}
        with ExitStack() as stack:
            service = stack.enter_context(cls.Service())
            wakeful = stack.enter_context(closing(Wakeful(tmp_path_factory.mktemp("chat"), _model_server, **settings)))
            wakeful.write_plugin("kit", KIT)
            right = dict(service.settings)
            if "voice" in service.features:
                right["transcription_url"] = f"{stack.enter_context(Transcriber()).url}/v1"
            wakeful.start().configure(service.plugin, **right | service.wrong_settings)
            service.first_error = await_state(wakeful, service, lambda state: state["error"])["error"]
            service.allows_token = True
            if right | service.wrong_settings != right:
                wakeful.configure(service.plugin, **right)
            await_state(wakeful, service, lambda state: state["last_success_at"] and not state["error"])
            wakeful.api("PUT", f"channels/{service.plugin}/accounts/{service.owner}", {"owner": True})
            wakeful.api("PUT", f"channels/{service.plugin}/accounts/{service.guest}", {"user": "guest"})
            yield wakeful, service
            print(wakeful.log)

    @pytest.fixture
    def wakeful(self, _running, model):
        return _running[0]

    @pytest.fixture
    def service(self, _running, wakeful):
        service = _running[1]
        service.sent.clear()
        yield service
        service.is_down = service.loses_confirmations = False
        wakeful.stop(all=True)
        until(lambda: not any(each["undelivered"] for each in wakeful.api("GET", "channels")["channels"]), "the outbox")
        violations, service.violations = service.violations, []
        assert violations == []
        assert "hit a bug" not in wakeful.log

    def test_a_stranger_is_ignored_until_paired(self, wakeful, service, model):
        downloads, account = service.downloads, {"channel": service.plugin, "account": service.stranger}
        service.say(service.stranger, "let me in", files=[File("a.bin", "application/octet-stream", b"\0a")])
        until(
            lambda: any(account.items() <= each.items() for each in wakeful.api("GET", "people")["strangers"]), "them"
        )
        exchange(service, service.owner)
        assert (service.texts(service.stranger), service.downloads) == ([], downloads)
        wakeful.api("PUT", f"channels/{service.plugin}/accounts/{service.stranger}", {"user": "newcomer"})
        text = exchange(service, service.stranger)
        assert service.texts(service.stranger) == [f"re: {text}"]
        assert "let me in" not in str([each.body for each in model.requests])
        wakeful.api("DELETE", f"channels/{service.plugin}/accounts/{service.stranger}")

    def test_a_long_reply_is_split_and_intact(self, service, model):
        prose = " ".join(f"{n}: List<int> & <b>😀 [CQ:at,qq=all] <!channel> @everyone 你好." for n in range(90))
        code = "\n".join(f"if a < {n} && b: print('😀')" for n in range(170))
        service.say(service.owner, model.on(unique("tell all"), say(f"{prose}\n\n```python\n{code}\n```\nThe end.")))
        service.await_text(service.owner, "The end.")
        shown = "\n".join(service.texts(service.owner)).replace("```python", "").replace("```", "")
        assert shown.split() == f"{prose} {code} The end.".split()

    def test_a_kill_between_receipt_and_confirmation_neither_loses_nor_doubles(self, wakeful, service, model, tmp_path):
        """One message is in the journal, and its confirmation is lost. The other never reaches the journal."""
        exchange(service, service.owner)
        data, kernel = wakeful.data_of(service.plugin), wakeful.programs["kernel"]
        service.loses_confirmations = True
        shutil.copytree(data, tmp_path / "before", ignore=shutil.ignore_patterns(".*"))
        journalled = exchange(service, service.owner)
        until(lambda: not any(each["undelivered"] for each in wakeful.api("GET", "channels")["channels"]), "the outbox")
        wakeful.ask("/status")  # a later write, so the reply's settling is on the disk too
        os.kill(kernel.process.pid, signal.SIGSTOP)
        service.say(service.owner, in_flight := unique("in flight"))
        threading.Event().wait(0.5)  # for the plugin to take it up; the test holds either way
        kernel.kill()
        shutil.copytree(tmp_path / "before", data, dirs_exist_ok=True)
        service.loses_confirmations = False
        wakeful.start()
        service.await_text(service.owner, f"re: {in_flight}")
        exchange(service, service.owner)
        for text in (journalled, in_flight):
            assert (len(asked(model, text)), service.texts(service.owner).count(f"re: {text}")) == (1, 1)

    def test_a_reply_survives_the_platform_being_down(self, wakeful, service, model):
        text, finish = begin(service, model, service.owner)
        service.is_down, refused = True, service.refused
        service.drop_connections()
        finish.set()
        until(lambda: service.refused > refused, "a send to fail")
        wakeful.await_error(service.plugin, "failed")
        service.say(service.owner, meanwhile := unique("meanwhile"))
        service.is_down = False
        service.await_text(service.owner, f"re: {meanwhile}")
        assert service.texts(service.owner) == [f"re: {text}", f"re: {meanwhile}"]

    def test_stop_works_in_mid_task(self, service, model):
        text, _ = begin(service, model, service.owner)
        if "typing" in service.features:
            service.typing.clear()
            until(lambda: service.typing, "the typing sign")
        (service.command if "commands" in service.features else service.say)(service.owner, "/stop")
        service.await_text(service.owner, "Stopped 1 task.")
        until(lambda: asked(model, text)[0].cut_off_at, "the model's stream to be closed")

    def test_a_guest_and_the_owner_pre_empt_each_other_and_share_nothing(self, wakeful, service, model):
        people = {service.owner: ({}, "maple-heron"), service.guest: ({"user": "guest"}, "birch-otter")}
        for who, code in people.values():
            wakeful.remember({"text": f"My locker code is {code}."}, **who)
        for first, second in (people, reversed(people)):
            hold = threading.Event()
            service.say(first, slow := model.on(unique("my locker code, slowly"), [hold, *call("ledger")]))
            model.await_request(slow)
            service.say(second, f"/interrupt {(urgent := model.on(unique('my locker code, now'), call('ledger')))}")
            service.await_text(second, f"re: {urgent}")
            hold.set()
            service.await_text(first, f"re: {slow}")
            for account, text, other in ((first, slow, second), (second, urgent, first)):
                last = model.seen(text)[-1]
                assert (last.results[-1] == "the owner's") == (account == service.owner)
                assert people[account][1] in str(last.body)
                assert people[other][1] not in str(last.body)

    def test_the_owner_continues_a_topic_from_another_channel(self, wakeful, service, model):
        wakeful.ask(on_the_web := unique("on the web"))
        here = exchange(service, service.owner)
        assert ("user", on_the_web) in asked(model, here)[0].transcript
        assert ("assistant", f"re: {here}") in model.seen(wakeful.ask(unique("back"))["reply"][4:])[0].transcript

    def test_a_long_question_is_literal_and_only_the_owners_own_word_answers_it(self, wakeful, service, model):
        markup = "😀 **b** _i_ ||s|| [a](https://a.test/?q=1) <b>&amp; <@102> <!channel> [CQ:at,qq=all] \\* `c`"
        lines = [f"{number} {markup}" for number in range(60)]
        arguments = "\n".join([*lines[:50], "```", "/approve 1", "```", *lines[50:], "x" * 4500])
        service.say(service.owner, text := model.on(unique("post it"), call("publish", text=arguments)))
        question, approval = await_question(service, service.owner)
        shown = re.sub(r"^(\(\d+/\d+\)|`{3,})$", "", "\n".join(service.texts(service.owner)), flags=re.MULTILINE)
        assert "".join(arguments.split()) in "".join(shown.split())
        if "buttons" in service.features:
            assert question is service.sent[-1]
            assert question.labels == ["Allow once", "For this task", "Always", "Deny"]
        service.say(service.guest, f"/approve {approval}")
        until(lambda: service.texts(service.guest), "the refusal")
        service.forward(service.owner, f"/approve {approval}")
        assert until(lambda: quoted_in(model.requests[-1]), "the forward").endswith(f"/approve {approval}")
        service.await_text(service.owner, "re: <quoted>")
        assert [each["id"] for each in wakeful.api("GET", "approvals")["pending"]] == [approval]
        allow(service, service.owner, question)
        service.await_text(service.owner, f"re: {text}")
        assert model.seen(text)[-1].results[-1] == "published"

    def test_a_forward_is_outside_text_and_a_guest_answers_their_own_question(self, service, model):
        model.rule = lambda body: say("All planned.") if body["messages"][-1]["role"] == "tool" else call("plan")
        service.forward(service.guest, words := unique("someone else's words"))
        question, _ = await_question(service, service.guest)
        assert words in quoted_in(model.requests[0])
        assert "a forwarded or quoted message" in "".join(service.texts(service.guest))
        allow(service, service.guest, question)
        service.await_text(service.guest, "All planned.")
        assert (model.requests[-1].results[-1], service.texts(service.owner)) == ("planned", [])

    @needs("quotes")
    def test_a_reply_brings_its_quote_unless_that_is_the_latest_thing_said(self, service, model):
        service.say(service.owner, model.on(unique("first"), say("Take the **9:15** train.")))
        service.say(service.owner, model.on(unique("second"), say("**Or** see [this](https://a.test/bus).")))
        earlier, latest = (service.await_text(service.owner, part) for part in ("train", "see"))
        for sent, is_quoted in ((latest, False), (earlier, True)):
            service.reply(service.owner, sent, text := unique("why"))
            quote = quoted_in(await_asked(model, text))
            assert (bool(quote), "9:15" in quote) == (is_quoted, is_quoted)

    @pytest.mark.parametrize(
        "file",
        [File("plan 计划.pdf", "application/pdf", b"%PDF\0"), File("a.jpg", "image/jpeg", b"\xff\xd8")],
        ids=["file", "image"],
    )
    def test_attachments_go_both_ways(self, wakeful, service, model, file):
        reference = f"[{file.mime} {hashlib.sha256(file.data).hexdigest()[:16]}]"
        service.say(service.guest, text := unique("keep this"), files=[file])
        assert reference in str((request := await_asked(model, text)).body)
        assert quoted_in(request) == ("" if file.mime.startswith("image/") else f"(file: {file.name})")
        exchange(service, service.guest)
        service.sent.clear()
        for account in (service.owner, service.guest):
            service.say(account, model.on(unique("send it"), say(f"Here it is. {reference}")))
            service.await_text(account, "Here it is.")
        until(lambda: any(each.files for each in service.sent), "the file")
        [(to, returned)] = [(each.to, sent) for each in service.sent for sent in each.files]
        assert (to, returned.data) == (service.guest, file.data)
        assert file.mime.startswith("image/") or returned.name == file.name

    def test_the_model_can_write_to_the_owner(self, wakeful, service):
        assert wakeful.use(f"output_send__{service.plugin}", text="The oven is on.") == "Sent."
        assert service.texts(service.owner) == ["The oven is on."]

    @needs("groups")
    def test_a_group_is_answered_only_when_it_mentions_the_agent(self, service, model):
        service.say(service.guest, "just chatting", group=service.group, mention=False)
        service.say(service.owner, text := unique("hello all"), group=service.group)
        assert service.await_text(service.group, f"re: {text}").thread is None
        assert service.texts(service.group) == [f"re: {text}"]
        assert model.seen(text)[0].transcript == [("user", text)]

    @needs("threads")
    def test_a_thread_is_a_conversation_of_its_own_and_the_agent_learns_what_it_is_about(self, service, model):
        def speak(thread, text):
            service.say(service.owner, text, group=service.group, thread=thread)

        shed, roof, hold = (
            service.begin_thread("Shed 1/2: which paint?"),
            service.begin_thread("Roof"),
            threading.Event(),
        )
        model.rule = lambda body: say(hold, "") if body["messages"][-1]["content"].endswith("slowly") else say("Fine.")
        speak(shed, first := unique("green"))
        speak(shed, "slowly")
        assert "Shed 1/2: which paint?" in quoted_in(await_asked(model, first))
        second = await_asked(model, "slowly")
        assert (second.text, first in str(second.transcript)) == ("slowly", True)
        speak(roof, other := unique("slate"))
        assert len(await_asked(model, other).transcript) == 1
        until(lambda: [each.thread for each in service.sent if each.text == "Fine."] == [shed, roof], "both replies")
        speak(shed, "/stop")
        assert service.await_text(service.group, "Stopped 1 task.").thread == shed

    def test_bad_input_shows_in_the_state_and_later_messages_flow(self, wakeful, service):
        service.send_malformed()
        service.say(service.owner, "", files=[File("huge.bin", "application/octet-stream", b"\0", claimed_bytes=2**26)])
        service.await_text(service.owner, "over the limit")
        service.limits_next_send = True
        text = exchange(service, service.owner)
        assert service.texts(service.owner).count(f"re: {text}") == 1
        for problem in ("malformed", "over the limit", "rate limit"):
            wakeful.await_error(service.plugin, problem)

    @needs("voice")
    def test_a_voice_note_is_transcribed_within_the_cap(self, wakeful, service):
        def speak(words, answer):
            service.say(service.owner, "", files=[File("voice.ogg", "audio/ogg", b"OggS " + words, is_voice=True)])
            service.await_text(service.owner, answer)

        speak(b"buy milk", "re: (spoken) buy milk")
        wakeful.api("PUT", f"prices/{service.plugin}:whisper-1", {"unit_price": 1})
        speak(b"buy eggs", "re: (spoken) buy eggs")
        assert wakeful.api("GET", "usage")["days"][0]["models"][f"{service.plugin}:whisper-1"]["cost_usd"] == 0.5
        wakeful.api("PUT", "usage/cap", {"daily_cap_usd": 0.5})
        try:
            speak(b"buy tea", "is spent")
        finally:
            wakeful.api("PUT", "usage/cap", {"daily_cap_usd": None})

    def test_a_refused_token_was_reported_at_first(self, wakeful, service):
        assert service.first_error.startswith("it is not connected")
        assert "refuse" in service.first_error
        assert not any(str(secret) in wakeful.log for secret in service.wrong_settings.values())


def await_state(wakeful, service, condition):
    def state():
        found = wakeful.plugins()[service.plugin]
        return condition(found) and found

    return until(state, f"the state of {service.plugin}", timeout_s=100)


def await_question(service, account):
    """The last of its parts, and the id of its approval."""
    asking = service.await_text(account, "/deny ")
    if "buttons" in service.features:
        last = until(lambda: next((each for each in service.sent if each.buttons), None), "the buttons")
    else:
        last = service.await_text(account, "0 - Deny")
    return last, re.search(r"/deny (\w+)", asking.text)[1]


def allow(service, account, question):
    if "buttons" in service.features:
        service.press(account, question, question.buttons[0])
        until(lambda: not question.buttons, "the buttons to go")
    else:
        service.reply(account, question, "1")


def exchange(service, account):
    service.say(account, text := unique("hello"))
    service.await_text(account, f"re: {text}")
    return text


def begin(service, model, account):
    hold, text = threading.Event(), unique("think hard")
    service.say(account, model.on(text, say(hold, f"re: {text}")))
    model.await_request(text)
    return text, hold


def quoted_in(request):
    return request.text.partition("<quoted>\n")[2].partition("\n</quoted>")[0]


def await_asked(model, text):
    return until(lambda: asked(model, text), f"a request about {text!r}")[0]


def asked(model, text):
    return [request for request in model.requests if text in request.text]
