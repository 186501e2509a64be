"""Backups of a Wakeful that is running: on request, and on a schedule."""
