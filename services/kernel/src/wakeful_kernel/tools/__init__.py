"""Which tools the model is told of, and how it finds the others."""
