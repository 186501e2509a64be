"""`wakeful chat`, on a real terminal."""

import os
import pty
import select
import subprocess
import threading

import pytest

from tests.support.model import call, say
from tests.support.processes import until
from tests.support.wakeful import COMMAND

WAYS = ["embedded"]


class Terminal:
    def __init__(self, wakeful):
        self._keyboard, screen = pty.openpty()
        environment = wakeful.environment | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.process = subprocess.Popen([COMMAND, "chat"], env=environment, stdin=screen, stdout=screen, stderr=screen)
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
