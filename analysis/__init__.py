"""Functions from images to typed results."""
