"""The household's shared lists."""
