"""Loads a plugin and runs its tests: `python -m wakeful_sdk.testing.check FOLDER`."""

import shlex
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from wakeful_protocol.conversations import CONVERSATIONS, SEEING_KINDS, advice_on
from wakeful_protocol.manifest import ManifestError, read_manifest
from wakeful_protocol.package import PackageError, build
from wakeful_sdk.testing._harness import Harness
from wakeful_sdk.testing._log import PluginFailure
from wakeful_sdk.testing._plain_tests import run_file

Show = Callable[..., None]  # takes lines


class CheckError(Exception):
    pass


def check_plugin(source: Path, show: Show) -> None:
    source = source.resolve()
    if source.is_file() and source.stem == "plugin":
        source = source.parent
    _load(source, show)
    _run_tests(source, show)


def _load(source: Path, show: Show) -> None:
    try:
        with Harness(source) as agent:
            needs, offers = agent.needs, agent.offers
    except PluginFailure as failure:
        show(*"\n".join(getattr(failure, "__notes__", ())).splitlines())
        if "No module named" in str(failure):
            _suggest_dependencies(source, show)
        raise CheckError(f"{source.name} does not load: {failure}") from None
    if needs:
        show(f"{source.name} loads, and offers nothing until it has {needs}.")
    else:
        width = max((len(kind) for kind, _ in offers), default=0)
        rows = [f"  {kind.replace('_', ' '):{width}}  {name}" for kind, name in offers]
        show(f"{source.name} loads, and offers{':' if rows else ' nothing.'}", *rows)
    _suggest_capabilities(source, [kind for kind, _ in offers], show)


def _suggest_capabilities(source: Path, kinds: list[str], show: Show) -> None:
    """What it offers tells in any language. Its source also tells of what it registers later."""
    with suppress(PackageError):
        package, seeing = build(source), [kind for kind in kinds if kind in SEEING_KINDS]
        if package.advice:
            show(package.advice)
        elif seeing and CONVERSATIONS not in package.manifest.capabilities:
            show(advice_on(f"It has at least one {seeing[0].replace('_', ' ')}"))


def _suggest_dependencies(source: Path, show: Show) -> None:
    with suppress(ManifestError):
        if source.is_dir() and (dependencies := read_manifest(source).dependencies):
            requirements = [each.partition(" --hash")[0] for each in dependencies]
            command = shlex.join([sys.executable, "-m", "pip", "install", *requirements])
            show(f"Tests run in this Python, which needs the plugin's dependencies too: {command}")


def _run_tests(source: Path, show: Show) -> None:
    folder, pattern = (source, "test_*.py") if source.is_dir() else (source.parent, f"test_{source.stem}.py")
    # Wakeful would take a test beside a one-file plugin for a plugin, unless its name starts with _.
    paths = [path for each in (pattern, f"_{pattern}", f"tests/{pattern}") for path in sorted(folder.glob(each))]
    sys.dont_write_bytecode = True
    sys.path[:0] = map(str, dict.fromkeys([folder, *(path.parent for path in paths)]))
    verdicts: Counter[str] = Counter()
    for path in paths:
        for result in run_file(path):
            verdicts[result.verdict] += 1
            show(f"{result.verdict:<8}{result.test}", *(f"    {line}" for line in result.details))
    summary = ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items()))
    if verdicts["failed"]:
        raise CheckError(f"{summary}.")
    show(f"{summary}." if summary else f"It has no tests. They go in {pattern}, as functions named test_*.")


if __name__ == "__main__":
    try:
        check_plugin(Path(sys.argv[1]), lambda *lines: print(*lines, sep="\n", flush=True))
    except CheckError as error:
        sys.exit(str(error))
