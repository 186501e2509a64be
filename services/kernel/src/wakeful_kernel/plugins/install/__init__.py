"""Installing, configuring and reloading plugins."""
