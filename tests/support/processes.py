"""Starting programs, and waiting for things."""

import os
import shutil
import signal
import socket
import subprocess
import time
import zipfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support import tiers


def until(condition, what, timeout_s=30):
    began_at = time.monotonic()
    while not (value := condition()):
        waited_s = time.monotonic() - began_at
        assert waited_s < timeout_s, f"gave up waiting for {what}"
        time.sleep(min(0.01 + waited_s / 8, 0.25))  # asking costs the processor time that the answer needs
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    return False


def need_program(name, how):
    tiers.require_slow(name)
    path = f"/usr/local/go/bin:{os.environ['PATH']}:/usr/sbin"
    return shutil.which(name, path=path) or pytest.skip(f"{name} is missing: {how}")


def need_prepared(folder, how):
    tiers.require_slow(f".cache/{folder.name}")
    if not folder.exists():
        pytest.skip(f".cache/{folder.name} is missing: `make prepare` makes it, {how}")
    return folder


class Program:
    """A process that can be killed and started again. Its output gathers in one log."""

    def __init__(self, command, log_path, environment=None, is_ready=lambda _: True):
        self.command, self.environment = [*map(str, command)], environment
        self._log_path, self._is_ready = Path(log_path), is_ready
        self.process = None

    @property
    def log(self):
        return self._log_path.read_text(errors="replace")

    def launch(self):
        with self._log_path.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                self.command,
                env=self.environment,
                cwd=self._log_path.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def await_ready(self):
        def is_ready():
            assert self.process.poll() is None, f"{self.command[:3]} exited:\n{self.log[-2000:]}"
            return self._is_ready(self._log_path.read_bytes()[self._log_start :].decode(errors="replace"))

        until(is_ready, f"{self.command[:3]} to start", 90)

    def start(self):
        self.launch()
        self.await_ready()

    def kill(self, number=signal.SIGKILL):
        """Only the process itself: that its children follow is for the tests to show."""
        if self.process:
            with suppress(ProcessLookupError):
                self.process.send_signal(number)
            return self.process.wait(60)
        return None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()


def write_wheel(folder, name, version):
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        details = f"{name}-{version}.dist-info"
        wheel.writestr(f"{name}/__init__.py", f"__version__ = {version!r}")
        wheel.writestr(f"{details}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{details}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{details}/RECORD", "")


def context_switches(pid):
    """How often each thread of a process and its descendants has gone to sleep, on Linux."""
    counts, root = Counter(), psutil.Process(pid)
    for process in [root, *root.children(recursive=True)]:
        for task in Path(f"/proc/{process.pid}/task").glob("*"):
            with suppress(OSError, psutil.Error):
                status = dict(line.split(":", 1) for line in (task / "status").read_text().splitlines())
                name = f"{Path(process.cwd()).name} {status['Name'].strip()} {task.name}"
                counts[name] = int(status["voluntary_ctxt_switches"])
    return counts
