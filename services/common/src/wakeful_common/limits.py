"""Fixed limits that more than one service must agree on. docs/limits.md lists them all."""

MIB = 1024 * 1024

TEXT_LIMIT_BYTES = MIB
NAME_LIMIT_CHARS = 200
MEDIA_LIMIT_BYTES = 50 * MIB
BUS_BODY_LIMIT_BYTES = 72 * MIB  # holds one of those, in base64
WAIT_LIMIT_S = 3600
HIGHEST_CLIENT_LEVEL = 3
PASSAGE_LIMIT_CHARS = 20_000  # a resident's instructions, or a fact that is reclaimed from it
RESIDENTS_LIST_LIMIT = 1000  # its tools, or those facts
