"""Stand-ins for the chat services, on loopback."""
