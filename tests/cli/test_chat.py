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
SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "cron"}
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


def test_topics_are_named_listed_and_switched(wakeful, model, user):
    assert wakeful.run("ask", "--user", user, "--topic", "Trip", "pack").stdout == b"re: pack\n"
    lines = "tickets\n/topics\n/topic a/b\n/topic\nhello\n"
    printed = wakeful.run("chat", "--user", user, "--topic", "trip", stdin=lines.encode()).stdout.decode()
    assert printed.startswith("re: tickets\n  (the main chat)\n* Trip\n")
    assert "'a/b' cannot be a topic's name" in printed
    assert printed.endswith("[Now in the main chat]\nre: hello\n")
    assert ("user", "pack") in model.seen("tickets")[0].transcript
    assert ("user", "pack") not in model.seen("hello")[0].transcript


def test_reminders_and_reports_are_printed_also_after_a_time_away(wakeful, model):
    def remind(text):
        return model.on(f"remind me of {text}", call("cron_add", text=text, in_minutes=0.005), say("Set."))

    wakeful.ask(remind("the oven"), topic="Dinner")
    until(lambda: "Reminder: the oven" in str(wakeful.api("GET", "history?topic=Dinner")), "the reminder")
    model.on("find a wine", say(hold := threading.Event(), "Rioja"))
    model.rule = lambda body: "Rioja" in str(body["messages"][-1]) and say("It found a Rioja.")
    terminal = Terminal(wakeful, "chat", "--topic", "Dinner")
    try:
        terminal.expect("Reminder: the oven")
        terminal.expect("Dinner >")
        terminal.type(remind("the rice") + "\r")
        terminal.expect("Reminder: the rice")
        terminal.type(model.on("delegate", call("resident_job", text="find a wine"), say("Handed over.")) + "\r")
        terminal.expect("Handed over.")
        terminal.type("/topic\r")
        terminal.expect("[Now in the main chat]")
        hold.set()
        terminal.expect("[In Dinner] It found a Rioja.")
    finally:
        terminal.process.kill()


def test_a_piped_chat_prints_its_own_reminders_in_any_letter_case_and_over_a_restart(launch, model):
    wakeful = launch(WAKEFUL_BUNDLED_PLUGINS="cron")
    wakeful.ask("hello", user="Ben")
    model.on("now", call("cron_add", text="tea", in_minutes=0.005), say("Set."))
    model.on("soon", call("cron_add", text="bed", in_minutes=0.03), say("Set."))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([COMMAND, "chat", "--user", "ben"], env=wakeful.environment, **pipes) as chat:
        wakeful.ask("now")  # the owner's, which is not for this chat
        chat.stdin.write("now\n")
        assert {chat.stdout.readline(), chat.stdout.readline()} == {"Set.\n", "Reminder: tea\n"}
        chat.stdin.write("soon\n")
        assert chat.stdout.readline() == "Set.\n"
        wakeful.restart()
        assert chat.stdout.readline().endswith(": bed\n")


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


def test_ask_quotes_its_input_and_keeps_changed_files_and_marks_apart_from_the_reply(launch, model):
    wakeful = launch(WAKEFUL_BUNDLED_PLUGINS="files", WAKEFUL_TRIAGE="true", WAKEFUL_TRIAGE_AFTER_S=0)
    model.on(with_quote("save this", "a mail"), call("file_write", path="a\u202e.txt", content="x"), say("Saved."))
    done = wakeful.run("ask", "--quote", "save this", stdin=b"a mail")
    assert done.stdout == b"Saved.\n"
    assert rb"created   a\u202e.txt" in done.stderr

    wakeful.begin("a long task")
    done = wakeful.run("ask", "meanwhile")
    assert (done.stdout, done.stderr) == (b"re: meanwhile\n", b"[Answered while busy with another task]\n")
