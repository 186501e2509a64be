"""What tasks change in the workspace, how that is taken back, and which of its files hold outside text."""
