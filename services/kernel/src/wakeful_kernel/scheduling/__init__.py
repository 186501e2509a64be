"""Which task runs now."""
