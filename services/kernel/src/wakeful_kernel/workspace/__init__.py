"""What tasks change in each workspace, how that is taken back, and which files hold outside text."""
