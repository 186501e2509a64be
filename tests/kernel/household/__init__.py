"""People, their channels, approvals and secrets."""
