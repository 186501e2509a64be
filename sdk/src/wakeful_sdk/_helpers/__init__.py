"""What plugins often need, and that does not involve the kernel."""
