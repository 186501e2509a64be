"""The toolchain as tools. The agent edits the files in between with those of `files`."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from wakeful_sdk import Outcome, Package, Pending, Plugin, ToolContext, ToolError, Untrusted

plugin = Plugin("plugindev")

Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$", description="Of the plugin, such as dice")]
Declared = Annotated[list[str], Meta(description="As plugindev_build gave them, for the owner to see")]


@plugin.tool(title="Start writing a plugin", effect="undoable")
def plugindev_new(context: ToolContext, name: Name, language: Literal["python", "lua"] = "python") -> str:
    """Create a new tool or ability for yourself: scaffold a plugin in the workspace, and learn how to write it."""
    _require_owner(context)
    if plugin.workspace.path(folder := f"plugins/{name}").exists():
        raise ToolError(f"{folder} exists already; edit it, or choose another name")
    files = plugin.toolchain.scaffold(name, language)
    for file, text in files.items():
        plugin.workspace.write(f"{folder}/{file}", text.encode())
    shown = "\n".join(f"--- {folder}/{file}\n{text}" for file, text in files.items())
    return f"{shown}\n{Path(__file__).with_name('guide.md').read_text()}"


@plugin.tool(title="Run the tests of a new plugin", sensitive=True, untrusted=True, timeout_s=720)
def plugindev_test(context: ToolContext, name: Name) -> str:
    """Load a plugin that you are writing, and run its tests in a sandbox."""
    return Untrusted(_report(plugin.toolchain.test(_built(context, name))))  # the tests can print what they fetch


@plugin.tool(title="Pack a new plugin", effect="undoable")
def plugindev_build(context: ToolContext, name: Name) -> dict[str, object]:
    """Build a plugin that you are writing into a package, and give what installing it takes."""
    package, file = _built(context, name), f"plugins/{name}.hmap"
    plugin.workspace.write(file, package.data)
    return {"package": file, "files": package.files[:50], **_terms_of(package)}


@plugin.tool(title="Install a new plugin", sensitive=True)
def plugindev_install(
    context: ToolContext, name: Name, sha256: str, capabilities: Declared, dependencies: Declared
) -> str:
    """Install a plugin that you have built. Its tools can then be called."""
    package = _built(context, name)
    if _terms_of(package) != {"sha256": sha256, "capabilities": capabilities, "dependencies": dependencies}:
        raise ToolError(
            "nothing was installed: the plugin is not as these arguments say. Build it again, and use its words"
        )
    return _report(plugin.toolchain.install(package))


def _require_owner(context: ToolContext) -> None:
    if not context.sender.is_owner:
        raise ToolError("plugins are written in the owner's workspace, so a guest cannot use this tool")


def _built(context: ToolContext, name: str) -> Package:
    _require_owner(context)
    if not (folder := plugin.workspace.path(f"plugins/{name}")).is_dir():
        raise ToolError(f"there is no plugins/{name} in the workspace; start with plugindev_new")
    try:
        package = plugin.toolchain.build(folder)
    except ValueError as error:
        raise ToolError(str(error)) from None
    if package.name != name:
        raise ToolError(f"plugin.toml names it {package.name}, and must name it {name}")
    if package.advice:  # or the owner would be asked to approve it without seeing that
        raise ToolError(package.advice)
    return package


def _terms_of(package: Package) -> dict[str, object]:
    return {"sha256": package.sha256, "capabilities": package.capabilities, "dependencies": package.dependencies}


def _report(pending: Pending[Outcome]) -> str:
    try:
        outcome = pending.result()
    except (PermissionError, ValueError) as error:
        raise ToolError(str(error)) from None
    if not outcome.succeeded:
        raise ToolError(outcome.report)
    return outcome.report
