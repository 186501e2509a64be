"""`wakeful chat` and `wakeful ask`, on a real terminal."""

import os
import pty
import select
import subprocess
import threading

import pytest

from tests.support.model import call, say
from tests.support.processes import until
from tests.support.wakeful import COMMAND
from wakeful_kernel.conversation.prompt import with_quote

WAYS = ["embedded"]
DENIED = "The owner denied this call."
DOOR = """
@plugin.tool(sensitive=True, title="Unlock a door")
def unlock(door: str) -> str:
    return "open"
"""


class Terminal:
    def __init__(self, wakeful, command="chat", *arguments):
        self._keyboard, screen = pty.openpty()
        environment = wakeful.environment | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.process = subprocess.Popen(
            [COMMAND, command, *arguments], env=environment, stdin=screen, stdout=screen, stderr=screen
        )
        self._unread = b""

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def expect(self, text):
        def has_shown():
            if select.select([self._keyboard], [], [], 0)[0]:
                self._unread += os.read(self._keyboard, 65536)
            return text.encode() in self._unread

        until(has_shown, f"{text!r} on the screen")
        self._unread = self._unread.partition(text.encode())[2]


@pytest.fixture
def terminal(wakeful):
    terminal = Terminal(wakeful)
    try:
        terminal.expect(">")
        yield terminal
    finally:
        terminal.process.kill()


def test_it_streams_and_ctrl_c_stops_the_task(wakeful, model, terminal):
    wakeful.add_plugin("clock", "plugin.tool(name='tick')(lambda: 1)")
    terminal.type(model.on("first", call("tick"), say("so far", threading.Event())) + "\r")
    terminal.expect("so far")
    terminal.type("\x03")
    terminal.expect("[stopped]")
    terminal.type("\x04")
    assert terminal.process.wait(30) == 0


def test_typing_meanwhile_queues_steers_or_interrupts(wakeful, model, terminal):
    hold = threading.Event()
    terminal.type(model.on("paint it", say(hold, "painted")) + "\r")
    model.await_request("paint it")
    terminal.type("afterwards\r/steer in blue\r/interrupt the door\r")
    terminal.expect("re: the door")
    hold.set()
    terminal.expect("re: afterwards")
    assert model.seen("paint it\n\nin blue")[0].transcript[-1] == ("user", "paint it\n\nin blue")


def test_piped_lines_are_answered_in_turn(wakeful):
    assert wakeful.run("chat", stdin="你好\r\n\r\ntwo\r\n".encode("gbk")).stdout.decode() == "re: 你好\nre: two\n"


def test_a_question_is_whole_and_harmless_and_a_letter_answers_it(wakeful, model, terminal):
    wakeful.add_plugin("door", DOOR)
    door = "\x1b[2J\u202e\u3164" + "x" * 3000 + "tail"
    rounds = [call("unlock", door=each) for each in (door, "second", "third", "fourth")]
    terminal.type(model.on("let me in", *rounds, say("that is that")) + "\r")
    terminal.expect(r"door: \x1b[2J\u202e\u3164" + "x" * 3000 + "tail")
    for letter, following in [("No", "door: second"), ("a", "door: third"), ("t", "that is that")]:
        terminal.expect("n  Deny")
        terminal.type(f"{letter}\r")
        terminal.expect(following)
    assert [each.results for each in model.seen("let me in")[1:]] == [[DENIED], ["open"], ["open"], ["open"]]
    [standing] = wakeful.api("GET", "approvals")["standing"]
    assert standing["covers"]["arguments"] == {"door": "second"}


def test_ask_takes_an_answer_but_not_one_typed_ahead(wakeful, model):
    wakeful.add_plugin("door", DOOR)
    text = model.on("open up", call("unlock", door="front"), call("unlock", door="back"), say("that is that"))
    terminal = Terminal(wakeful, "ask", text)
    try:
        terminal.type("a\r")
        terminal.expect("Allow? [y/t/a/n]")
        wakeful.approve("deny")
        terminal.expect("door: back")
        terminal.type("y\r")
        assert terminal.process.wait(30) == 0
    finally:
        terminal.process.kill()
    assert [each.results for each in model.seen(text)[1:]] == [[DENIED], ["open"]]


def test_ask_quotes_its_input_and_lists_changed_files_apart_from_the_reply(launch, model):
    wakeful = launch(WAKEFUL_BUNDLED_PLUGINS="files")
    model.on(with_quote("save this", "a mail"), call("file_write", path="a\u202e.txt", content="x"), say("Saved."))
    done = wakeful.run("ask", "--quote", "save this", stdin=b"a mail")
    assert done.stdout == b"Saved.\n"
    assert rb"created   a\u202e.txt" in done.stderr
