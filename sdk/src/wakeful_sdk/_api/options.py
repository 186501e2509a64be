"""The keyword arguments that several methods of `Plugin` share."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from wakeful_protocol.media import Media
from wakeful_protocol.offers import Effect, MemoryPolicy
from wakeful_protocol.types import Mandate, Sender


class MemoryOptions(TypedDict, total=False):
    """How memory treats an input or a tool's result.

    `no_memory`: it stays in the conversation until that is pruned, and never reaches the other tiers.
    `context_policy`: with `prune`, exchanges that have nothing to do with it go to memory, but for the newest ten.
    `recall_policy`: whether memory is searched for it. The default is `auto` for an input and `none` for a result.
    `scene_policy`: with `none`, recall does not favour what was learned on the same channel.
    `cleaner_name`: the cleaner that its text passes before it is scored. The stored text stays as it is.
    """

    no_memory: bool
    context_policy: Literal["none", "prune"]
    recall_policy: Literal["none", "auto"]
    scene_policy: Literal["none", "auto"]
    cleaner_name: str


class ToolOptions(MemoryOptions, total=False):
    """The options of a tool, beside the `MemoryOptions`.

    `name`: instead of the function's. Up to 64 ASCII letters, digits, `_` or `-`.
    `description`: instead of the function's docstring.
    `parameters`: a JSON Schema instead of the signature's. The function then gets the arguments as they come.
    `override`: it replaces another plugin's tool of that name, if the owner allows this plugin to.
    `guests`: people other than the owner may use it.
    `household`: it reaches what the household shares, so a group has it only if that is marked as the household's.
    `parallel`: it runs beside neighbouring parallel calls of the same model reply.
    `exclusive`: it runs alone. Interrupts and other conversations' tools wait until it has finished.
    `sensitive`: each call waits for the owner's approval.
    `read_only`: it changes nothing, so triage may use it.
    `quick`: it is over in a moment and disturbs no running task, so triage may use it although it changes something.
    `untrusted`: its result is text from outside, such as a web page. Handlers see that as `is_untrusted`.
    `title`: what a call does, for a person who is asked to approve it, such as "Send an invoice".
    `effect`: what a call does, which decides when it needs approval. With none, a `read_only` tool `reads`.
    `effect_when`: another effect for some values of an argument, as in `{"kind=task": "shapes"}`. The first match wins.
    `destinations`: the arguments that say where a call goes: its recipients, its URL, or the paths that it changes.
    `timeout_s`: instead of `WAKEFUL_TOOL_TIMEOUT_S`.
    """

    name: str
    description: str
    parameters: dict[str, Any]
    override: bool
    guests: bool
    household: bool
    parallel: bool
    exclusive: bool
    sensitive: bool
    read_only: bool
    quick: bool
    untrusted: bool
    title: str
    effect: Effect
    effect_when: dict[str, Effect]
    destinations: list[str]
    timeout_s: float


class InjectionOptions(MemoryOptions, total=False):
    """The options of an input, beside the `MemoryOptions`.

    `media`: files that go with the text, or in place of it.
    `priority`: 0 queues, and 1 to 3 interrupt. 4 needs the `kernel` capability, and counts as 3 without.
    `payload`: JSON for handlers and tools, which find it in their context's `extra`.
    `id`: makes sending the same input again harmless.
    `sender`: whose input it is. Within a call that is the caller; elsewhere the default is the owner.
    `topic`: the named conversation that it joins. Within a call the default is the caller's.
    `mandate`: from `plugin.mandate()`. The input is that person's, with their rights, and is answered where they asked.
    `answer`: the reply, so that no model is asked. It joins the conversation like any other.
    `quoted`: what the sender passes on and did not write, such as a forwarded message. It is outside text.
    `untrusted`: whether the whole text is outside text. Unset, it is within a route or an exposed task.
    """

    media: Sequence[Media]
    priority: int
    payload: dict[str, Any]
    id: str
    sender: Sender
    topic: str
    mandate: Mandate
    answer: str
    quoted: str
    untrusted: bool


def split_memory_policy(options: Mapping[str, Any], known: type) -> tuple[MemoryPolicy, dict[str, Any]]:
    """The policy and the other options, all of which must be among those of the TypedDict `known`."""
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"there is no option {min(unknown)!r}; the options are {', '.join(known.__annotations__)}")
    rest = {name: value for name, value in options.items() if value is not None}
    return MemoryPolicy(**{name: rest.pop(name) for name in MemoryPolicy.__struct_fields__ if name in rest}), rest
