"""schemathesis loads this. It points every address in a generated request at the test's own server."""

import os
import zlib

import schemathesis

_SERVER = os.environ["FUZZING_SERVER"]
_PROVIDERS = os.environ["FUZZING_PROVIDERS"].split()


@schemathesis.hook
def before_call(context, case, kwargs):
    case.body = _on_loopback(case.body)
    if case.operation.path.startswith("/api/v1/providers/"):
        # A made-up name is seldom a provider's, so every second one is replaced by a name that gets further.
        number = zlib.crc32(ascii((case.path_parameters, case.body)).encode())
        names = _PROVIDERS if case.method.upper() == "GET" else ["fuzzed", "fuzzed", "openai"]
        if number % 2:
            case.path_parameters = {"name": names[number // 2 % len(names)]}


def _on_loopback(value, key=""):
    """What was made up stays as the path, where it cannot change the host."""
    if isinstance(value, dict):
        return {name: _on_loopback(each, str(name)) for name, each in value.items()}
    if isinstance(value, list):
        return [_on_loopback(each, key) for each in value]
    if isinstance(value, bytes) and b"url" in value.replace(b"\0", b""):  # raw, so it could be JSON in any encoding
        return b""
    if isinstance(value, str) and value and key.endswith("url"):
        return f"{_SERVER}/{value}"
    return value
