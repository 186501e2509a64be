"""The handlers. They come first on the way in, and last on the way out."""

from wakeful_sdk import AfterToolCall, BeforeOutput, OnInput, Plugin

from .debris import INVISIBLE_SIGNS, MARKER_SIGNS, UNREADABLE_SIGNS, readable, visible, without_markers

plugin = Plugin("sanitizer")


@plugin.stage("on_input", priority=-100, if_text=INVISIBLE_SIGNS)
def clean_input(ctx: OnInput) -> None:
    ctx.text = _or_else(ctx.text, visible(ctx.text), "(a message with nothing readable in it)")


@plugin.stage("after_toolcall", priority=-100, if_text=[*UNREADABLE_SIGNS, *MARKER_SIGNS])
def clean_result(ctx: AfterToolCall) -> None:
    """To a local model, a marker in a page could pass for the start of someone's turn."""
    cleaned = without_markers(text := readable(ctx.result))
    ctx.result = cleaned + "\n[Chat-template markers were taken out, so this is not exact.]" * (cleaned != text)


@plugin.stage("before_output", priority=100, if_text=UNREADABLE_SIGNS)
def clean_reply(ctx: BeforeOutput) -> None:
    ctx.text = _or_else(ctx.text, readable(ctx.text), "The model's reply was garbled. Please ask again.")


def _or_else(original: str, cleaned: str, notice: str) -> str:
    return notice if original.strip() and not cleaned.strip() else cleaned
