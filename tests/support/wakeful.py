"""A running Wakeful, seen as its users see it: through the command, HTTP and the plugins folder."""

import json
import os
import queue
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
import threading
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import psutil

from tests.support.model import call, say
from tests.support.processes import Program, free_port, until

COMMAND = Path(sys.executable).parent / "wakeful"
TOKEN = "a-token-for-the-tests"
KEY = "sk-a-key-for-the-tests"
SERVICES = ("provider-gw", "memory", "kernel", "webui")

_NO_ENGINE = tempfile.TemporaryDirectory(prefix="no-engine")  # short enough for a socket's address

_PLUGIN_HEADER = """\
import asyncio, os, subprocess, sys, time
from wakeful_sdk import *
plugin = Plugin({name!r})
def note(text):
    with (plugin.data_dir / "notes").open("a") as file:
        print(text, file=file)
def await_file(name):
    while not (plugin.data_dir / name).exists():
        time.sleep(0.01)
"""


def unique(text):
    return f"{text} {uuid.uuid4().hex[:8]}"


def clean_environment(**settings):
    """A value of None leaves that variable out. Unless a test names its own Docker engine, there is none."""
    inherited = {name: value for name, value in os.environ.items() if not re.match("WAKEFUL_|OPENAI_|OTEL_", name)}
    inherited["DOCKER_HOST"] = f"unix://{_NO_ENGINE.name}/socket"
    return {name: str(value) for name, value in (inherited | settings).items() if value is not None}


class Api:
    def __init__(self, url, token, model):
        self.url, self.model = url, model
        self.http = httpx2.Client(
            base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=90, trust_env=False
        )

    def api(self, method, path, body=None):
        response = self.http.request(method, f"/api/v1/{path}", json=body)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def send(self, text, **fields):
        return self.api("POST", "messages", {"text": text, **fields})["id"]

    def ask(self, text, **fields):
        return self.api("POST", "messages?wait=60", {"text": text, **fields})

    def message(self, message_id, wait=60):
        return self.api("GET", f"messages/{message_id}?wait={wait}")

    def status_of(self, message_id):
        return self.message(message_id, wait=0)["status"]

    def stop(self, **fields):
        return self.api("POST", "stop", fields)["stopped"]

    def results_of(self, reply, **fields):
        """Have the model give `reply`, which holds tool calls, and return what it is told."""
        text = self.model.on(unique("use a tool"), reply)
        message = self.ask(text, **fields)
        assert message["status"] == "done", message
        return self.model.seen(text)[-1].results

    def use(self, tool, /, **arguments):
        return self.results_of(call(tool, **arguments))[0]

    def approve(self, answer="once"):
        """Returns what was asked."""
        until(lambda: self.api("GET", "approvals")["pending"], "a call to ask for approval")
        asked = self.api("GET", "approvals")["pending"][0]
        self.api("POST", f"approvals/{asked['id']}", {"answer": answer})
        return asked

    def use_approved(self, tool, /, **arguments):
        text = self.model.on(unique("use a tool"), call(tool, **arguments))
        message_id = self.send(text)
        self.approve()
        assert self.message(message_id)["status"] == "done"
        return self.model.seen(text)[-1].results[0]

    def play(self, words, *replies, answer="deny"):
        """Have the model give the replies to `words`, and answer each question. Returns those, and the requests."""
        text, asked = self.model.on(unique(words), *replies), []
        message_id = self.send(text)
        while (status := self.message(message_id, wait=0.1)["status"]) in ("queued", "running", "suspended"):
            if self.api("GET", "approvals")["pending"]:
                asked.append(self.approve(answer))
        assert status == "done"
        return asked, self.model.seen(text)

    def follow(self, *replies, words="do it", answer="deny"):
        """The questions, and the last result."""
        asked, requests = self.play(words, *replies, answer=answer)
        return asked, requests[-1].results[-1]

    def plugins(self):
        return {plugin["name"]: plugin for plugin in self.api("GET", "plugins")["plugins"]}

    def grant(self, name, *capabilities, **fields):
        return self.api("PATCH", f"plugins/{name}/grants", {"capabilities": capabilities, **fields})

    def configure(self, name, **values):
        return self.api("PATCH", f"plugins/{name}/settings", {"values": values})

    def log_of(self, name):
        return "\n".join(line["text"] for line in self.api("GET", f"plugins/{name}/logs")["lines"])

    def services(self):
        return {service["name"]: service for service in self.api("GET", "status")["services"]}

    def remember(self, *documents, **fields):
        return self.api("POST", "memory/documents", {"documents": documents, **fields})["ids"]

    def search(self, query, **fields):
        return [result["id"] for result in self.api("POST", "memory/search", {"query": query, **fields})["results"]]

    def begin(self, text, **fields):
        """Send a message whose model request hangs until the returned event is set."""
        hold = threading.Event()
        message_id = self.send(self.model.on(text, say(hold, f"re: {text}")), **fields)
        self.model.await_request(text)
        return message_id, hold

    def is_healthy(self):
        with suppress(httpx2.TransportError):
            return self.http.get("/healthz").status_code == 200
        return False

    @contextmanager
    def events(self):
        """Yields a function that returns the next event's name and data."""
        received = queue.Queue()

        def read(lines):
            with suppress(httpx2.HTTPError):
                for line in lines:
                    if line.startswith("event: "):
                        received.put((line[7:], json.loads(next(lines).removeprefix("data: "))))

        with self.http.stream("GET", "/api/v1/events") as response:
            lines = response.iter_lines()
            next(lines)
            threading.Thread(target=read, args=[lines], daemon=True).start()
            yield lambda: received.get(timeout=30)


class Wakeful(Api):
    """`wakeful up`; or with WAKEFUL_NATS_URL among the settings, `wakeful serve` four times."""

    def __init__(self, folder, model, command=COMMAND, **settings):
        self.port, self.home, self._command = free_port(), folder / "home", command
        super().__init__(f"http://127.0.0.1:{self.port}", TOKEN, model)
        defaults = {
            "WAKEFUL_HOME": self.home,
            "WAKEFUL_TOKEN": TOKEN,
            "WAKEFUL_MODEL": "openai/scripted",
            "WAKEFUL_EMBEDDING_MODEL": "none",
            "WAKEFUL_IMAGE_EMBEDDING_MODEL": "none",
            "WAKEFUL_BUNDLED_PLUGINS": "none",
            "WAKEFUL_OUTAGE_WAIT_S": 0,
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": model.url,
        }
        self.environment = clean_environment(**defaults | settings)
        (self.home / "plugins").mkdir(parents=True, exist_ok=True)

        def program(name, *arguments):
            line = [command, *arguments, "--port", self.port]
            return Program(
                line, folder / f"{name}.log", self.environment, lambda log: re.search("is (up|serving)", log)
            )

        if "WAKEFUL_NATS_URL" in self.environment:
            self.programs = {name: program(name, "serve", name) for name in SERVICES}
        else:
            self.programs = dict.fromkeys(SERVICES, program("up", "up"))

    @property
    def workspace(self):
        return self.home / "workspace"

    @property
    def log(self):
        return "".join(program.log for program in set(self.programs.values()))

    def start(self):
        for program in set(self.programs.values()):
            program.launch()
        for program in set(self.programs.values()):
            program.await_ready()
        return self

    def close(self):
        for program in self.programs.values():
            program.kill()
        self.http.close()

    def restart(self, service="kernel"):
        self.programs[service].kill()
        self.programs[service].start()

    def run(self, *arguments, stdin=b"", **settings):
        """A terminal command, beside the running Wakeful."""
        environment = self.environment | settings
        return subprocess.run(
            [self._command, *arguments], env=environment, input=stdin, capture_output=True, timeout=60
        )

    def write_plugin(self, name, source):
        draft = self.home / "plugins" / f".{name}"
        draft.write_text(_PLUGIN_HEADER.format(name=name) + textwrap.dedent(source))
        draft.replace(self.home / "plugins" / f"{name}.py")

    def add_plugin(self, name, source):
        self.write_plugin(name, source)
        return self.await_plugin(name)

    def add_folder(self, name, files):
        draft = self.home / "plugins" / f".{name}"
        draft.mkdir()
        for file, text in files.items():
            header = _PLUGIN_HEADER.format(name=name) * (file == "plugin.py")
            (draft / file).write_text(header + textwrap.dedent(text))
        draft.rename(self.home / "plugins" / name)
        return self.await_plugin(name)

    def add_granted(self, name, source, *capabilities):
        self.add_folder(name, {"plugin.py": source, "plugin.toml": f"capabilities = {json.dumps(capabilities)}"})
        return self.grant(name, *capabilities)

    def await_notes(self, name, count=1):
        until(lambda: len(self.notes(name)) >= count, f"{count} notes of {name}")
        return self.notes(name)

    def await_error(self, name, text):
        until(lambda: text in (self.plugins()[name]["error"] or ""), f"{text!r} in the error of {name}")
        return self.plugins()[name]

    def plugin_processes(self):
        return psutil.Process(self.programs["kernel"].process.pid).children()

    def await_plugin(self, name):
        until(lambda: self.plugins().get(name, {}).get("state") not in (None, "starting"), f"the plugin {name}")
        return self.plugins()[name]

    def remove_plugins(self):
        for name in self.plugins():
            self.http.delete(f"/api/v1/plugins/{name}?purge=true")
        for path in (self.home / "plugins").iterdir():
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        until(lambda: all(each["origin"] == "bundled" for each in self.plugins().values()), "the plugins to go")
        for folder in set((self.home / "data" / "plugins").glob("*")) - {self.data_of(name) for name in self.plugins()}:
            shutil.rmtree(folder, ignore_errors=True)

    def data_of(self, name):
        return self.home / "data" / "plugins" / name

    def notes(self, name):
        path = self.data_of(name) / "notes"
        return path.read_text().splitlines() if path.exists() else []

    def touch(self, name, file):
        (self.data_of(name) / file).touch()
