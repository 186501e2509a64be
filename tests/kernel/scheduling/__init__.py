"""Which task runs, and which waits."""
