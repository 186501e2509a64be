"""`Plugin`, and the rest of what a plugin's author calls to offer things and to ask Wakeful for them."""
