"""The program that runs a plugin in its process."""
