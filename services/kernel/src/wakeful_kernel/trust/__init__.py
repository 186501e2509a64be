"""Which calls need a person's word, judged by where the text that the model has read came from."""
