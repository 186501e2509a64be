"""The routes for backups, which are the owner's alone."""
