"""What the pages read beside messages."""
