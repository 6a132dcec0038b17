"""Spectra, materials, the panel model and sphere projection."""
