"""Changes to the workspace, and undoing them."""
