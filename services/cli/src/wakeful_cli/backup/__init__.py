"""`wakeful backup` and `wakeful restore`: their streams, prompts and messages. `wakeful_backup` does the work."""
