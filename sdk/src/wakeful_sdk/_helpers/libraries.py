"""Libraries that a plugin needs, and that may not be installed."""

from importlib.util import find_spec

from wakeful_sdk._errors import NotConfiguredError


def require_libraries(*modules: str, install: str) -> None:
    """Raise `NotConfiguredError` unless these top-level modules can be imported. It does not import them.

    `install` is what the owner is told to give to pip.
    """
    if missing := [module for module in modules if not find_spec(module)]:
        noun = "library" if len(missing) == 1 else "libraries"
        raise NotConfiguredError(f"the {noun} {', '.join(missing)}: pip install '{install}'")
