"""Installing, running and confining plugins."""
