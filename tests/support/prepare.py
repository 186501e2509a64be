"""Downloads what the slow tests need into .cache/, so that the tests themselves use no network.

What cannot be had is reported, and the tests that need it skip.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".cache"
EMBEDDER, NEO4J, DEBIAN = CACHE / "embedder", CACHE / "neo4j", CACHE / "debian"
EMBEDDER_SAFETENSORS, MULTILINGUAL = CACHE / "embedder-safetensors", CACHE / "multilingual"
WHEELS = CACHE / f"wheels-{hashlib.sha256((ROOT / 'constraints.txt').read_bytes()).hexdigest()[:8]}"
NODE_BIN, _MC_SERVER = CACHE / "node" / "bin", ROOT / "tests/plugins/servers/mc_server"
MINECRAFT = CACHE / f"minecraft-{hashlib.sha256((_MC_SERVER / 'package-lock.json').read_bytes()).hexdigest()[:8]}"


def _run(*command):
    subprocess.run([*map(str, command)], check=True, capture_output=True, text=True, cwd=ROOT)


def _model(name, files, folder):
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    from huggingface_hub import hf_hub_download

    for file in files:
        (folder / file).parent.mkdir(exist_ok=True)
        shutil.copyfile(hf_hub_download(name, file), folder / file)


def _neo4j(folder):
    source = Path(__file__).parent / "neo4j"
    _run("mvn", "-B", "-q", "-f", source / "pom.xml", "dependency:copy-dependencies", f"-DoutputDirectory={folder}")
    _run("javac", "-proc:none", "-cp", f"{folder}/*", "-d", folder, source / "Launcher.java")


def _wheels(folder):
    """For this Python, and for Debian's, which the compose test's base image has."""
    download = (sys.executable, "-m", "pip", "download", "-d", folder, "-c", "constraints.txt", "--only-binary=:all:")
    wanted = (".[servers,plugins,browser]", "hatchling", "editables", "async-timeout")  # the last for redis on 3.11.2
    _run(sys.executable, "-m", "pip", "wheel", "-w", folder, "-c", "constraints.txt", "--no-deps", "dkimpy")  # has none
    for version in {"3.11", "{}.{}".format(*sys.version_info)}:
        _run(*download, "--find-links", folder, "--python-version", version, *wanted)


def _debian(folder):
    if os.geteuid() != 0:
        raise PermissionError("debootstrap needs root")
    _run("debootstrap", "--variant=minbase", "--include=python3-venv,nats-server,redis-server,wget", "bookworm", folder)
    shutil.rmtree(folder / "var/cache/apt")


def _minecraft(folder):
    for name in ("package.json", "package-lock.json"):
        shutil.copyfile(_MC_SERVER / name, folder / name)
    path = f"PATH={NODE_BIN}{os.pathsep}{os.environ['PATH']}"
    _run("env", path, "npm", "ci", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-update-notifier")


def _provide(folder, fill):
    if folder.exists():
        return
    draft = folder.with_name(f"{folder.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        fill(draft)
    except Exception as error:
        output = f"{error.stdout}{error.stderr}"[-1000:] if isinstance(error, subprocess.CalledProcessError) else error
        print(f"Could not prepare {folder.name}, so the tests that need it will skip: {output}")
    else:
        draft.rename(folder)
        print(f"Prepared {folder.name}")


_BERT = ("model.safetensors", "tokenizer.json", "config.json", "sentence_bert_config.json", "1_Pooling/config.json")
_FILLS = {
    NEO4J: _neo4j,
    WHEELS: _wheels,
    DEBIAN: _debian,
    MINECRAFT: _minecraft,
    EMBEDDER: partial(_model, "Xenova/all-MiniLM-L6-v2", ("onnx/model.onnx", "tokenizer.json")),
    EMBEDDER_SAFETENSORS: partial(_model, "sentence-transformers/all-MiniLM-L6-v2", _BERT),
    MULTILINGUAL: partial(_model, "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", _BERT),
}

if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        list(pool.map(_provide, _FILLS, _FILLS.values()))
