"""The memory service. Each store has one suite, which runs on both of its implementations."""
