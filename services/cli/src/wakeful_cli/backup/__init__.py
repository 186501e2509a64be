"""`wakeful backup` and `wakeful restore`: their options, prompts and messages. `wakeful_backup` does the work."""
