"""An approval as a person reads it in a chat or a terminal, and the commands that answer it."""

import json
import re
import unicodedata
from typing import Any

from wakeful_common.messages import Approval, Coverage, Source

CHAT_LIMIT_CHARS = 20_000
_LISTED = 10

_SOURCES = {
    "site": "the site {}",
    "tool": "a result of {}",
    "plugin": "text from the plugin {}",
    "file": "the file {}",
    "attachment": "an attachment",
    "quote": "a forwarded or quoted message",
    "memory": "the memory {}, which came from outside",
    "person": "a message from {}",
    "task": "text from an earlier task",
}
_EFFECTS = {
    "fetches": "You did not type this address, and no page that this task has read gave it.",
    "sends": "This acts for you, or sends to or with an address that you did not type.",
    "shapes": "This has a lasting effect.",
    None: "This tool does not say what it can do.",
}


def question_about(approval: Approval) -> str:
    """Whatever the model or a page has chosen is set as code, so that no chat service takes it for markup."""
    who = f" for {approval.user}" if approval.user and not approval.approver else ""
    lines = [f"**May I do this{who}?** {_plain(approval.title)} ({_code(approval.tool)})"]
    if approval.destinations:
        lines.append(f"{'Address' if approval.effect == 'fetches' else 'To'}: {_listed(approval.destinations)}")
    if mixed := [ascii(each)[1:-1] for each in approval.destinations if _mixes_alphabets(each)]:
        lines.append(f"**Careful:** this mixes alphabets, and may be a look-alike: {_listed(mixed)}")
    lines.append(_block(approval.arguments))
    if approval.others:
        lines += [f"After it, I want to do {len(approval.others)} more like it:", *map(_block, approval.others)]
    lines += filter(None, [_why(approval), approval.reason and _plain(approval.reason)])
    if approval.sources:
        read = ", ".join(map(_source, approval.sources[:_LISTED])) + ", and more" * (len(approval.sources) > _LISTED)
        lines.append(f"This task has read {read}. Such text can mislead me, so allow this only if you wanted it.")
    return "\n".join([*lines, "", *(f"{command} - {words}" for command, words in answers_to(approval).items())])


def for_chat(approval: Approval) -> tuple[str, list[str]]:
    """The text and the choices. What a chat cannot show whole cannot be approved there."""
    if len(approval.question) <= CHAT_LIMIT_CHARS:
        return approval.question, list(answers_to(approval))
    deny = f"/deny {approval.id}"
    lead = f"**May I do this?** {_plain(approval.title)} ({_code(approval.tool)})"
    return f"{lead}\nIt is too long to show here. Read and answer it on Wakeful's chat page, or send {deny}", [deny]


def answers_to(approval: Approval) -> dict[str, str]:
    answers = {f"/approve {approval.id}": "allow once"}
    if approval.task:
        others = f"all {len(approval.others) + 1} above, and " if approval.others else ""
        answers[f"/approve {approval.id} task"] = f"allow for this task: {others}{_covered(approval.task)}"
    if approval.always:
        answers[f"/always {approval.id}"] = f"always allow {_covered(approval.always)}"
    return answers | {f"/deny {approval.id}": "deny"}


def _why(approval: Approval) -> str:
    if approval.cause == "effect":
        return "This always needs approval, since it may be impossible to undo."
    if approval.cause == "stranger":
        return "Nobody typed this recipient in this conversation, and it is no account of the household."
    return _EFFECTS.get(approval.effect, "") if approval.cause == "outside" else ""


def _covered(coverage: Coverage) -> str:
    calls = {
        "arguments": "exactly this",
        "destinations": f"anything that this tool sends to {_listed(coverage.places)}",
        "sites": f"any address at {_listed(coverage.places)}",
        "any": "any further call of this kind",
    }[coverage.kind]
    return f"{calls}, {'even after outside text' if coverage.after_outside else 'until other outside text is read'}"


def _mixes_alphabets(text: str) -> bool:
    alphabets = {unicodedata.name(each, "").partition(" ")[0] for each in text[:1000]}
    return "LATIN" in alphabets and not alphabets.isdisjoint(["CYRILLIC", "GREEK", "ARMENIAN"])


def _source(source: Source) -> str:
    return _SOURCES[source.kind].format(_code(source.name[:200]))


def _listed(places: list[str]) -> str:
    return ", ".join(map(_code, places[:_LISTED])) + f" and {len(places) - _LISTED} more" * (len(places) > _LISTED)


def _block(arguments: dict[str, Any]) -> str:
    """A value's later lines are indented, so that none can pass for another argument or close the block."""
    values = {k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in arguments.items()}
    lines = [_visible(f"{name}: {value}").replace("\n", "\n    ") for name, value in values.items()]
    body = "\n".join(lines) or "(no details)"
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", body)))
    return f"{fence}\n{body}\n{fence}"


def _code(text: str) -> str:
    return "`{}`".format(_visible(text).replace("`", "\\u0060").replace("\n", "\\n"))


def _plain(text: str) -> str:
    return _visible(" ".join(text.split()))


def _visible(text: str) -> str:
    """Spells out control, invisible and direction-changing characters."""
    return re.sub(r"[^\n\t -~]", lambda found: _spelled(found[0]), text)


def _spelled(character: str) -> str:
    is_hidden = unicodedata.category(character) in ("Cc", "Cf", "Cs", "Co", "Zl", "Zp")
    return ascii(character)[1:-1] if is_hidden or "\U000e0100" <= character <= "\U000e01ef" else character
