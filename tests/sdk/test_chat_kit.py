"""What the conformance suite cannot arrange on a real platform, on one made of files."""

import html
import json
import threading
from functools import partial
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.model import say
from tests.support.processes import until
from tests.support.wakeful import unique
from wakeful_sdk.chat import Markup, render, split_text
from wakeful_sdk.chat._questions import choice_in, passages_of, split_question

SETTINGS = {"WAKEFUL_QUEUE_LIMIT": "12"}

PLATFORM = """
import json
from wakeful_sdk.chat import *
from wakeful_sdk.chat import _sending

_sending._UPLOAD_TIMEOUT_S = 0.2

class Files(Platform):
    text_limit, upload_limit_bytes = 64, 4
    async def listen(self, chat):
        while True:
            for path in sorted(plugin.data_dir.glob("*.in")):
                fields = json.loads(path.read_text())
                files = [
                    Attachment(source=each, name=each, is_voice=each == "voice", size_bytes=(each == "full") * 50 << 20)
                    for each in fields.pop("files")
                ]
                place = Place(*fields.pop("place"))
                await chat.receive(Incoming(place=place, attachments=files, is_addressed=True, **fields))
                path.unlink()
            if (crash := plugin.data_dir / "crash").exists():
                crash.unlink()
                os._exit(1)
            await asyncio.sleep(0.02)
    async def send_text(self, to, text, choices, key):
        if "second" in text and not (failed := plugin.data_dir / "failed").exists():
            failed.touch()
            os._exit(1)
        note(text if to.account == "ann" else f"{to.group or to.account}: {text}")
    async def send_file(self, to, media, key):
        await asyncio.Event().wait()
    async def download(self, attachment):
        if attachment.source == "gone":
            raise UndeliverableError("it has expired")
        if attachment.source == "stalled":
            raise TimeoutError
        if attachment.source == "tiny":
            return b"\\0"
        await asyncio.to_thread(await_file, attachment.source)
        return b"bytes"

Chat(plugin, Files, ChatSettings())
"""

pieces = st.sampled_from(
    ["word ", "😀", "你好。", "\n", "\n\n", "\n```py\n", "\n```\n", "`", "**", "<b>&", "# ", "[a](http://b)", "x" * 70]
)
markdown = st.lists(pieces, max_size=80).map("".join)


def units(text):
    return len(text.encode("utf-16-le")) // 2


@given(markdown, st.integers(64, 200))
def test_pieces_fit_and_lose_only_white_space(text, limit):
    def essence(text):
        return "".join(text.split()).replace("`", "").replace("py", "")

    split = split_text(text, limit, units)
    assert all(0 < units(piece) <= limit and piece.strip() for piece in split)
    assert essence("".join(split)) == essence(text)


def test_code_is_closed_at_a_cut_and_an_emoji_is_not_cut():
    assert split_text("```py\n" + "a = 1\n" * 12 + "```", 64) == ["```py\n" + "a = 1\n" * n + "```" for n in (9, 3)]
    family = "👨‍👩‍👧"
    assert all(not piece.replace(family, "") for piece in split_text(family * 40, 64))


@given(markdown)
def test_whatever_is_rendered_parses(text):
    formats = {name: f"<{name}>{{text}}</{name}>" for name in ("bold", "code", "block")}
    markup = Markup(escape=partial(html.escape, quote=False), link='<a href="{url}">{text}</a>', **formats)
    shown = "".join(ElementTree.fromstring(f"<all>{render(text, markup)}</all>").itertext())
    assert shown.count("<b>&") == text.count("<b>&")


@given(markdown, st.integers(100, 300))
def test_a_question_is_split_with_its_arguments_exact(arguments, limit):
    question = f"**May I?** `a_b`\n{'`' * 3 + '`' * arguments.count('`')}\n"
    question += f"a: {arguments}\n{question.split()[-1]}\n/deny 1"
    parts = split_question(list(passages_of(question)), limit, lambda each: units(each.plain))
    assert "".join(each.text for part in parts for each in part if each.style == "block") == f"a: {arguments}"
    assert all(0 < units("".join(each.plain for each in part)) <= limit for part in parts)


def test_only_an_answer_that_is_on_offer_and_has_no_condition_counts():
    choices = ["/approve a", "/approve a task", "/deny a"]
    for reply in ("1", "Yes!", "Allow once.", "1\nAda Lovelace"):
        assert choice_in(reply, choices) == "/approve a"
    assert [choice_in(reply, choices) for reply in ("2", "0", "no")] == ["/approve a task", "/deny a", "/deny a"]
    assert not any(choice_in(reply, choices) for reply in ("", "3", "yes\nbut only to Bo", "1 - Allow once", "> 1"))


def sending_files_back(body):
    """Answers with the sender's own words and the references to their files, and leaves out the quote."""
    return say("re: " + body["messages"][-1]["content"].rpartition("\n\n")[2])


@pytest.fixture
def tell(embedded):
    embedded.add_plugin("paper", PLATFORM)
    embedded.api("PUT", "channels/paper/accounts/ann", {"owner": True})

    def tell(text, *files, id=None, place=("ann",)):
        (draft := embedded.data_of("paper") / "draft").write_text(
            json.dumps({"id": id or unique("m"), "text": text, "files": files, "place": place})
        )
        path = draft.rename(draft.with_suffix(".in"))
        until(lambda: not path.exists(), "the message to be confirmed")

    yield tell
    embedded.api("DELETE", "channels/paper/accounts/ann")


def test_a_slow_download_keeps_its_place_across_a_crash_and_holds_up_no_command(embedded, tell, model):
    model.rule = sending_files_back
    tell("first", "slow")
    tell("next")
    tell("/status")
    assert embedded.await_notes("paper") == ["Idle."]
    embedded.touch("paper", "crash")
    until(lambda: not (embedded.data_of("paper") / "crash").exists(), "the crash")
    embedded.touch("paper", "slow")
    until(lambda: "re: next" in embedded.notes("paper"), "both replies")
    replies = [line for line in embedded.notes("paper") if line.startswith(("re:", "I could"))]
    assert replies == ["re: first", "I could not send slow: it is over this channel's limit of 0 MiB.", "re: next"]


def test_stop_all_reaches_what_is_still_being_fetched(embedded, tell, model):
    tell("do it", "late")
    tell("/stop all", "logo")
    embedded.touch("paper", "late")
    assert embedded.await_notes("paper", 2) == ["Nothing was running.", "Stopped."]
    assert model.requests == []


def test_what_cannot_be_taken_is_declined_and_an_edit_is_no_new_message(embedded, tell, model):
    tell("", "voice")
    until(lambda: "please type it" in " ".join(embedded.notes("paper")), "the refusal")
    tell("x" * 1_100_000)
    until(lambda: "the limit is 1,048,576" in " ".join(embedded.notes("paper")), "the refusal")
    assert model.requests == []
    for text in ("once", "edited"):
        tell(text, id="same")
    tell("see this", "gone")
    model.await_request("see this\n(Tell the sender: I could not take that file: it has expired.)")
    assert len(model.requests) == 2


def test_a_transfer_that_fails_says_why_and_holds_nothing_up(embedded, tell, model):
    model.rule = sending_files_back
    tell("see these", "tiny", "full", "stalled")
    tell("send it back", "tiny")
    tell("next")
    until(lambda: "re: next" in embedded.notes("paper"), "the later reply")
    assert "take file 2: the files of one message may have 50 MiB together." in model.requests[0].text
    assert "take file 3: downloading it took too long." in model.requests[0].text
    assert "I could not send tiny: uploading it took over 0.2 s." in " ".join(embedded.notes("paper"))


def test_pieces_that_were_sent_are_not_sent_again(embedded, tell, model):
    lines = [f"{word} {'.' * 50}" for word in ("first", "second", "third")]
    tell(model.on(unique("long"), say("\n".join(lines))))
    assert embedded.await_notes("paper", 3) == lines


def test_a_slow_download_or_a_flood_holds_up_nobody_else_and_the_refusal_goes_to_its_sender(
    embedded, tell, model, user
):
    embedded.api("PUT", "channels/paper/accounts/bo", {"user": user})
    tell("see", "film", place=("bo", "family"))
    tell("meanwhile", place=("ann", "family"))
    assert embedded.await_notes("paper") == ["re: meanwhile"]

    tell(model.on(unique("long"), say(hold := threading.Event(), "Done.")), place=("bo",))
    for number in range(5):
        tell(f"flood {number}", place=("bo", "club") if number > 1 else ("bo",))
    tell("mine")
    until(lambda: "re: mine" in embedded.notes("paper") and "queue is" in " ".join(embedded.notes("paper")), "both")
    hold.set()
    until(lambda: "bo: re: flood 1" in embedded.notes("paper"), "what was taken")
    tell("later", place=("bo", "club"))
    until(lambda: "club: re: later" in embedded.notes("paper"), "a message once there is room")
    notes = embedded.notes("paper")
    assert sum(each.startswith('bo: I could not take "flood') for each in notes) == 1
    assert [each for each in notes if each.startswith("club")] == ["club: re: later"]
    embedded.api("DELETE", "channels/paper/accounts/bo")
