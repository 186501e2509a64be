"""What a task and a conversation are made of, and the journal that stores them."""
