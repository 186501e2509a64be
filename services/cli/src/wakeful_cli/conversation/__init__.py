"""`wakeful ask` and `wakeful chat`, which talk to a running Wakeful from a terminal."""
