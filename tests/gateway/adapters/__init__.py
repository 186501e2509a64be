"""Every bundled adapter, against loopback servers that are as strict as its vendor."""
