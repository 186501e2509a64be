"""The provider gateway."""
