"""Links, drivers, safety, dose control and the executor."""
