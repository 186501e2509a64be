"""Context engines and memory back ends."""
