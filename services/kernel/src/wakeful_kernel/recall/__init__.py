"""What a turn is reminded of, what it keeps, and what leaves a full context."""
