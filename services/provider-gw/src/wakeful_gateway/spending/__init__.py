"""What has been spent, by day, and whether more may be. Every cost passes through `budget.py`."""
