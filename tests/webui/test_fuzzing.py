"""schemathesis sends every route what its schema allows and forbids. FUZZING_EXAMPLES sets how many for each."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.model import delta
from tests.support.prepare import ROOT
from tests.support.wakeful import TOKEN, clean_environment
from wakeful_gateway.scripting.adapter import bundled_sources

_EXAMPLES = int(os.environ.get("FUZZING_EXAMPLES", "15"))
_ENDLESS = "/api/v1/events"


@pytest.fixture
def server():
    """Stands at every address: a provider that lists no models and says "ok", and a download that is no package."""

    class Everywhere(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            self.answer("application/json", '{"data": [], "models": []}')

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.answer("text/event-stream", f"data: {json.dumps(delta('stop', content='ok'))}\n\ndata: [DONE]\n\n")

        def answer(self, kind, text):
            with suppress(ConnectionError):  # a stopped task hangs up
                self.send_response(200)
                self.send_header("Content-Type", kind)
                self.end_headers()
                self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Everywhere) as server:
        server.url, server.paths = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.timeout(_EXAMPLES * 27)
def test_no_request_gets_a_5xx(launch, server, tmp_path):
    # An address from the environment locks its provider, so no request can bring the vendor's own back.
    inherited = dict.fromkeys(name for name in os.environ if re.search("_(API_KEY|BASE_URL)(_FILE)?$", name))
    addresses = {f"{name.upper()}_BASE_URL": f"{server.url}/vendor" for name in bundled_sources()}
    wakeful = launch(**inherited | addresses, no_proxy="*")
    assert all(each["locked"] for each in wakeful.api("GET", "providers")["providers"])
    wakeful.api("PUT", "providers/saved", {"base_url": f"{server.url}/vendor"})

    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"query.wait" = 0\n')
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{wakeful.url}/api/v1/openapi.json"]
    command += ["--header", f"Authorization: Bearer {TOKEN}", "--checks", "not_a_server_error", "--seed", "1"]
    command += ["--exclude-path", _ENDLESS, "--max-examples", str(_EXAMPLES), "--phases", "fuzzing", "--no-color"]
    environment = clean_environment(
        NO_PROXY="*",
        SCHEMATHESIS_HOOKS=ROOT / "tests/webui/fuzzing_hooks.py",
        FUZZING_SERVER=server.url,
        FUZZING_PROVIDERS=" ".join([*bundled_sources(), "saved", "fuzzed"]),
    )
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:]
    assert "hit a bug" not in wakeful.log
    assert "Traceback" not in wakeful.log
    assert any(path.startswith("/vendor") for path in server.paths), "no provider was asked for its models"
    assert any(path.startswith("/http") for path in server.paths), "no package was downloaded"
