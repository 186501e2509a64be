"""Put the agent on a chat service. Write a `Platform`, which speaks to the service, and give it to a `Chat`."""

from wakeful_sdk.chat._chat import Chat, Platform
from wakeful_sdk.chat._marks import Marks
from wakeful_sdk.chat._markup import Markup, render
from wakeful_sdk.chat._platform import Attachment, Incoming, Place, RateLimitedError, RepliedTo, Thread
from wakeful_sdk.chat._questions import Passage, label_of
from wakeful_sdk.chat._settings import ChatSettings
from wakeful_sdk.chat._splitting import split_text

__all__ = [
    "Attachment",
    "Chat",
    "ChatSettings",
    "Incoming",
    "Marks",
    "Markup",
    "Passage",
    "Place",
    "Platform",
    "RateLimitedError",
    "RepliedTo",
    "Thread",
    "label_of",
    "render",
    "split_text",
]
