"""SmolLM2 under llama.cpp, and a Wakeful with default settings that uses it."""

import os
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.real_model.convert import write_gguf
from tests.support.prepare import CACHE
from tests.support.processes import Program, free_port, until
from tests.support.wakeful import Wakeful

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
WINDOW_TOKENS = 6144  # neither the model's own nor our default, so only the server can have told it
_SET_BY_OTHER_TESTS = ("EMBEDDING_MODEL", "IMAGE_EMBEDDING_MODEL", "BUNDLED_PLUGINS", "OUTAGE_WAIT_S")


@contextmanager
def served(folder):
    """Yields the server's address."""
    port = free_port()
    command = [_program("llama-server"), "--model", _weights(), "--host", "127.0.0.1", "--port", port]
    command += ["--temp", 0, "--predict", 100, "--ctx-size", WINDOW_TOKENS, "--parallel", 1]
    command += ["--jinja", "--chat-template-file", Path(__file__).parent / "template.jinja"]
    # conda-forge's builds lack the instructions that make 16-bit floats fast.
    command += ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]
    command += ["--poll", 0]  # threads that spin while they wait for each other crawl on a busy machine
    environment = os.environ | {"OMP_WAIT_POLICY": "passive"}
    with Program(command, folder / "llama.log", environment, lambda log: "model loaded" in log):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def connected(folder, provider, base_url):
    settings = {f"WAKEFUL_{name}": None for name in _SET_BY_OTHER_TESTS}
    settings |= {"WAKEFUL_MODEL": f"{provider}/{MODEL}", "OPENAI_API_KEY": None, "ANTHROPIC_API_KEY": None}
    settings[f"{provider.upper()}_BASE_URL"] = base_url
    (folder / provider).mkdir()
    with closing(Wakeful(folder / provider, SimpleNamespace(url=None), **settings)) as wakeful:
        wakeful.start()
        until(lambda: all(each["state"] != "starting" for each in wakeful.plugins().values()), "the plugins", 300)
        until(lambda: "by meaning" in wakeful.services()["memory"]["detail"], "the embedder", 600)
        yield wakeful


def _program(name):
    if found := shutil.which(name) or shutil.which(name, path=CACHE / "llama" / "bin"):
        return found
    if not shutil.which("micromamba"):
        sys.exit(f"Install llama.cpp, so that {name} is on PATH; or micromamba, which then fetches it.")
    subprocess.run(
        ["micromamba", "create", "-yq", "-p", CACHE / "llama", "-c", "conda-forge", "llama.cpp=*=cpu*"], check=True
    )
    return CACHE / "llama" / "bin" / name


def _weights():
    if not (path := CACHE / "smollm2-1.7b-q8_0.gguf").exists():
        CACHE.mkdir(exist_ok=True)
        whole, draft = path.with_suffix(".f16"), path.with_suffix(".draft")
        write_gguf(MODEL, whole)
        subprocess.run([_program("llama-quantize"), whole, draft, "Q8_0"], check=True, capture_output=True)
        whole.unlink()
        draft.rename(path)
    return path
