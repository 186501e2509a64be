"""Each way to install Wakeful without Docker gives one that answers, with the README's plugin."""

import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.manual import readme_plugin
from tests.support.processes import Program, until
from tests.support.wakeful import Wakeful

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]


def run(*command, cwd=None):
    subprocess.run([*map(str, command)], cwd=cwd, check=True)


def install(target, folder, wheels, *options):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
    run(*pip, "install", "--quiet", "--no-compile", "--no-index", "--find-links", wheels, *options, target)
    return folder / "bin"


def assert_it_works(wakeful):
    (wakeful.home / "plugins" / "dice.py").write_text(readme_plugin())
    wakeful.await_plugin("dice")
    assert wakeful.use("roll", sides=1) == "1"
    assert wakeful.run("ask", "hello").stdout == b"re: hello\n"
    assert wakeful.search("boiler") + wakeful.remember({"text": "boiler"}) == wakeful.search("boiler")
    wakeful.api("PUT", "backends/memory", {"name": "markdown_memory"})
    assert wakeful.search("kettle") + wakeful.remember({"text": "kettle"}) == wakeful.search("kettle")
    assert {name: each["error"] for name, each in wakeful.plugins().items() if each["error"]} == {}
    summariser = wakeful.plugins()["summariser"]
    assert (summariser["origin"], summariser["offers"]) == ("bundled", {"backend": ["summariser"]})
    assert {wakeful.http.get(path).status_code for path in ("/", "/static/main.js")} == {200}


def test_pip_installs_the_wheel_or_the_git_url_with_no_extras(clone, wheels, tmp_path, model):
    def installed():
        [package] = (tmp_path / "environment").glob("lib/*/site-packages")
        files = [path for path in package.glob("wakeful_*/**/*") if path.is_file() and path.suffix != ".pyc"]
        return {path: path.read_bytes() for path in files}

    git = ("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false")
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        run(*git, *step, cwd=clone)
    command = install(f"git+{clone.as_uri()}", tmp_path / "environment", wheels) / "wakeful"
    from_git = installed()
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=clone)
    install(*clone.glob("dist/*.whl"), tmp_path / "environment", wheels, "--force-reinstall", "--no-deps")
    assert installed() == from_git

    clone.rename(tmp_path / "gone")
    with closing(Wakeful(tmp_path, model, command, WAKEFUL_BUNDLED_PLUGINS=None)) as wakeful:
        assert_it_works(wakeful.start())
        assert "wakeful[plugins]" in wakeful.plugins()["editdoc"]["needs"]
        assert b"pip install '.[servers]'" in wakeful.run("serve", "kernel", WAKEFUL_NATS_URL="nats://localhost").stderr


def test_make_run(clone, wheels, tmp_path, model):
    wakeful = Wakeful(tmp_path, model, clone / ".venv" / "bin" / "wakeful", WAKEFUL_BUNDLED_PLUGINS=None)
    environment = wakeful.environment | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "MAKEFLAGS": ""}
    environment["PIP_COMPILE"] = "false"  # most of what it installs is never imported
    make = Program(
        ["make", "-C", clone, "run", f"PYTHON={sys.executable}", f"ARGS=--port {wakeful.port}"],
        tmp_path / "make.log",
        environment,
    )
    make.launch()
    try:
        until(lambda: "Sign in at" in make.log or make.process.poll() is not None, "the link", 300)
        assert "Sign in at" in make.log
        assert_it_works(wakeful)
    finally:
        make.kill(15)  # make passes SIGTERM on


def test_the_sdk_installs_alone_with_two_dependencies(clone, wheels, tmp_path):
    python = install(clone / "sdk", tmp_path / "environment", wheels) / "python"
    listing = "import importlib.metadata as m; print(*sorted(each.name for each in m.distributions()))"
    output = subprocess.check_output([python, "-c", f"{readme_plugin()}\n{listing}"], cwd=tmp_path, text=True)
    assert output == "chardet msgspec wakeful-sdk\n"
