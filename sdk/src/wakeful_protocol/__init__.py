"""The plugin protocol: what the kernel and a plugin both go by. docs/plugin-protocol.md describes it."""
