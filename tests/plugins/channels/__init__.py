"""The plugins that connect a chat service."""
