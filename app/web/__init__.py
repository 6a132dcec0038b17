"""Pages served to a browser on this computer: the forced-choice study and the live view."""
