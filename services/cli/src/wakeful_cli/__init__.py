"""The `wakeful` command, and the one place where services are wired together. Its modules are private."""
