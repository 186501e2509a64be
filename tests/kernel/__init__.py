"""The kernel, by the package that a subject belongs to."""
