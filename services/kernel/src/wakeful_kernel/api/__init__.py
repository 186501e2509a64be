"""The ways in: messages, slash commands, the kernel's own tools, and what the pages ask for."""
