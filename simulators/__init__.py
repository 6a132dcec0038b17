"""Phantoms, the imaging chain and devices at the wire."""
