"""The journal and the history of messages."""
