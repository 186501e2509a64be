"""The plugin protocol and the package format."""
