"""`wakeful up` and `wakeful serve`: starts the services in this process, with their telemetry and health checks."""
