"""Joining a running plugin to the registry, and answering what it asks of Wakeful."""
