"""What the services share: the bus, the store and telemetry."""
