"""Memory as people and the model use it: remembering, searching, forgetting and archiving."""
