"""What people see of their conversations, whatever the model is still shown."""
