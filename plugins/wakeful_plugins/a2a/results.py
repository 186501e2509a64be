"""What another agent has said, in words for the model."""

from a2a.types import AgentCard, Message, Role, Task, TaskState

from wakeful_sdk import Media, Untrusted

from .parts import read_parts

_CARD_LIMIT_CHARS = 20_000
_TEXT_LIMIT_CHARS = 200_000
_FILE_LIMIT = 20
_ADVICE = {
    "submitted": "Use a2a_task to wait for it.",
    "working": "Use a2a_task to wait for it.",
    "input required": "Answer with a2a_ask, giving this task_id and context_id.",
    "auth required": "It wants credentials, which only the owner can arrange.",
}


def describe_card(card: AgentCard) -> str:
    lines = [f"{card.name}: {card.description}"]
    lines += [
        f"Speaks {each.protocol_binding} {each.protocol_version} at {each.url}" for each in card.supported_interfaces
    ]
    lines.append(f"Takes {', '.join(card.default_input_modes)}. Gives {', '.join(card.default_output_modes)}.")
    if card.security_requirements:
        lines.append(f"Needs credentials: {', '.join(card.security_schemes)}")
    for skill in card.skills:
        examples = f" For example: {'; '.join(skill.examples[:3])}" if skill.examples else ""
        lines.append(f"- {skill.name}: {skill.description}{examples}")
    return _cut("\n".join(lines), _CARD_LIMIT_CHARS)


def result_of(answer: Task | Message) -> str | list[str | Media]:
    if isinstance(answer, Message):
        head, parts = f"The agent replied. context_id: {answer.context_id[:1000] or 'none'}", list(answer.parts)
    else:
        state = _name_of(answer.status.state)
        head = f"The task is {state}. task_id: {answer.id[:1000]} context_id: {answer.context_id[:1000]}"
        head += f"\n{_ADVICE[state]}" if state in _ADVICE else ""
        parts = [*answer.status.message.parts, *(part for each in answer.artifacts for part in each.parts)]
        if not parts and answer.history and answer.history[-1].role == Role.ROLE_AGENT:
            parts = list(answer.history[-1].parts)
    text, media = read_parts(parts)
    if len(media) > _FILE_LIMIT:
        head += f"\nOnly the first {_FILE_LIMIT} of its {len(media)} files are given."
    text = Untrusted(f"{head}\n\n{_cut(text, _TEXT_LIMIT_CHARS)}".strip())  # an agent repeats what it is told to
    return [text, *media[:_FILE_LIMIT]] if media else text


def _name_of(state: int) -> str:
    name = TaskState.Name(state) if state in TaskState.values() else "unspecified"
    return name.removeprefix("TASK_STATE_").lower().replace("_", " ")


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}\n(Cut at {limit:,} of {len(text):,} characters.)"
