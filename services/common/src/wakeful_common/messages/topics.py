"""A person's named conversations."""

from msgspec import Struct

from wakeful_common.bus import Empty, Endpoint
from wakeful_sdk import Sender


class TopicsQuery(Struct):
    sender: Sender
    offset: int
    limit: int


class TopicSummary(Struct):
    name: str
    used_at: float
    open_messages: int


class TopicList(Struct):
    topics: list[TopicSummary]
    has_more: bool


class TopicName(Struct):
    sender: Sender
    name: str


LIST_TOPICS = Endpoint("kernel", "topics.list", TopicsQuery, TopicList)
DELETE_TOPIC = Endpoint("kernel", "topics.delete", TopicName, Empty)
