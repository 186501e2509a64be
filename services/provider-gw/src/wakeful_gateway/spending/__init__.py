"""What has been spent, by day."""
