"""What Wakeful finds when it examines itself."""

from typing import Literal

from msgspec import Struct


class Finding(Struct, frozen=True):
    """One check of `wakeful doctor`. A warning is worth knowing, and a fault keeps Wakeful from doing its job."""

    subject: str
    state: Literal["ok", "warning", "fault"]
    detail: str
    fix: str | None = None


class Diagnosis(Struct, kw_only=True):
    """`changes` are those since the last healthy start, at `last_good_at`. `log` is its end, without secrets."""

    findings: list[Finding] = []
    last_good_at: str | None = None
    changes: list[str] = []
    log: list[str] = []
