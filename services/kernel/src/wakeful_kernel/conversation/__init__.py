"""What a conversation holds, and the prompt that is made of it."""
