"""What every other layer shares: descriptions of a bench, physics, the session format and errors."""
