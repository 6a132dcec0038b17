"""What to acquire, as data."""
