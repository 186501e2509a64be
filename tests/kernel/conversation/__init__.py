"""What the model is shown of a conversation."""
