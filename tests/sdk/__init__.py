"""The plugin SDK and its test kit."""
