"""Dose units."""

UGY_PER_MR = 8.764
