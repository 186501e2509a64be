"""One attempt at one model: the request in its provider's format, and the HTTP that carries it."""
