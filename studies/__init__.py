"""Whole experiments that join acquisition, simulation and analysis."""
