"""One input's way to its reply: model requests, tool calls and their limits."""
