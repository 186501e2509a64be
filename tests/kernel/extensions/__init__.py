"""The stages that plugins hook into."""
