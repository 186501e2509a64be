"""The peers that are whole agents, each with its own defaults, and asked through its OpenAI-style route."""

import json
import time
from collections.abc import Callable
from pathlib import Path

import httpx2

from tests.support.processes import Program, free_port, is_listening
from tests.support.wakeful import clean_environment

_KEY = "0f8a1c7e5b3d9f2a4c6e8b0d1f3a5c7e"  # Hermes refuses a short one

_Launch = tuple[list[object], dict[str, object]]  # arguments, and variables


def _nanobot(folder: Path, model_url: str, port: int) -> _Launch:
    config = {
        "agents": {"defaults": {"model": "scripted", "provider": "custom", "workspace": str(folder / "workspace")}},
        "providers": {"custom": {"apiKey": "none", "apiBase": model_url}},
    }
    (folder / "config.json").write_text(json.dumps(config))
    return ["serve", "--port", port, "--config", folder / "config.json"], {}


def _hermes(folder: Path, model_url: str, port: int) -> _Launch:
    model = {"default": "scripted", "provider": "custom", "base_url": model_url, "context_length": 128_000}
    (folder / "config.yaml").write_text(json.dumps({"model": model}))
    server = {"API_SERVER_ENABLED": "true", "API_SERVER_KEY": _KEY, "API_SERVER_PORT": port}
    return ["gateway", "run"], {"HERMES_HOME": folder, **server}


AGENTS: dict[str, Callable[[Path, str, int], _Launch]] = {"nanobot": _nanobot, "Hermes": _hermes}


class Agent:
    """Its program is in an environment of its own, in `environments`."""

    def __init__(self, name: str, environments: Path, folder: Path, model_url: str) -> None:
        self.name, self.port = name, free_port()
        arguments, variables = AGENTS[name](folder, model_url, self.port)
        line = [environments.absolute() / name.lower() / "bin" / name.lower(), *arguments]
        environment = clean_environment(HOME=folder, **variables)
        self.program = Program(line, folder / "log", environment, lambda _: is_listening(self.port))
        headers = {"Authorization": f"Bearer {_KEY}", "X-Hermes-Session-Id": "bench"}  # so that it keeps a history
        self._http = httpx2.Client(
            base_url=f"http://127.0.0.1:{self.port}", headers=headers, timeout=120, trust_env=False
        )

    def turn(self, text: str) -> float:
        started = time.perf_counter()
        body = {"messages": [{"role": "user", "content": text}], "stream": True}
        answer = self._http.post("/v1/chat/completions", json=body).text
        taken = time.perf_counter() - started
        assert f"re: {text}" in answer, answer
        return taken

    def close(self) -> None:
        self.program.kill()
        self._http.close()
