"""Checks the settings, and describes them without their secrets."""

import difflib
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

import msgspec

from wakeful_cli.doctor.findings import Finding, fault, ok, warning
from wakeful_common.errors import InvalidError
from wakeful_common.settings import Settings, address_of, variable_of
from wakeful_common.telemetry.logs import redact

_FIELDS = {
    "TZ" if each.name == "system_time_zone" else f"WAKEFUL_{each.name.upper()}": each
    for each in msgspec.structs.fields(Settings)
    if each.name != "providers"
}
_LOCATING = ("WAKEFUL_HOME", "WAKEFUL_URL")  # with their defaults, another Wakeful would be examined
_SECRET = re.compile(r"TOKEN$|KEY$|PASS|SECRET")


def examine_settings(environment: Mapping[str, str]) -> tuple[Settings | None, list[Finding]]:
    """A bad variable is reported and left out, so that one run shows them all."""
    usable, findings = dict(environment), _misspellings(environment)
    while True:
        try:
            return Settings.from_environment(usable), findings or [ok("settings", "valid")]
        except InvalidError as error:
            named = re.search(r"\b[A-Z][A-Z0-9]*_\w+", str(error))
            variable = named[0] if named else "the variable"
            findings.append(fault("settings", str(error), f"Correct {variable}, or unset it."))
            if usable.pop(variable, None) is None or variable.removesuffix("_FILE") in _LOCATING:
                return None, findings


def public_settings(settings: Settings) -> dict[str, str]:
    """By variable, those that are set. Of a key there is only that it is set, and of a URL only its address."""
    values = {
        variable: getattr(settings, field.name)
        for variable, field in _FIELDS.items()
        if field.name not in ("home", "url", "token") and getattr(settings, field.name) != field.default
    }
    for name, provider in settings.providers.items():
        values[f"{variable_of(name)}_API_KEY"] = provider.api_key
        values[f"{variable_of(name)}_BASE_URL"] = provider.base_url
    secrets = settings.secrets()
    return {name: redact(_shown(name, str(value)), secrets) for name, value in values.items() if value is not None}


def _shown(variable: str, value: str) -> str:
    if _SECRET.search(variable):
        return "set"
    if not variable.endswith("_URL"):
        return value
    try:
        return f"{urlsplit(value).scheme}://{address_of(value)}"
    except ValueError:
        return "not a URL"


def _misspellings(environment: Mapping[str, str]) -> list[Finding]:
    known = [*_FIELDS, "WAKEFUL_PORT"]
    endings = [each.removeprefix("WAKEFUL_") for each in known if each != "TZ"]
    return [
        warning("settings", f"{name} is not a setting, so it does nothing.", f"Did you mean WAKEFUL_{meant}?")
        for name in sorted(environment)
        if name.startswith("WAKEFUL_") and name.removesuffix("_FILE") not in known
        for meant in difflib.get_close_matches(name.removeprefix("WAKEFUL_"), endings, n=1, cutoff=0.8)
    ]
