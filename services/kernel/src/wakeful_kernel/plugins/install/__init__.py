"""Finding, installing, configuring and reloading plugins."""
