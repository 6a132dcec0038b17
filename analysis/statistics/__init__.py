"""Figures of merit with their 95% intervals: exact ones, DeLong's and the jackknife's."""

from tomobench.analysis.statistics.exact import snr_of_known_signal, snr_of_measured_signal, snr_of_scores
from tomobench.analysis.statistics.intervals import (
    LEAVES_OUT,
    Estimate,
    auc_from_snr,
    jackknife_estimate,
    jackknife_variance,
    left_out_variances,
    ratio_estimate,
    snr_from_auc,
    t_quantile,
)
from tomobench.analysis.statistics.roc import auc_interval, clustered_auc, delong, placements, roc_curve, wilcoxon_auc

__all__ = [
    "LEAVES_OUT",
    "Estimate",
    "auc_from_snr",
    "auc_interval",
    "clustered_auc",
    "delong",
    "jackknife_estimate",
    "jackknife_variance",
    "left_out_variances",
    "placements",
    "ratio_estimate",
    "roc_curve",
    "snr_from_auc",
    "snr_of_known_signal",
    "snr_of_measured_signal",
    "snr_of_scores",
    "t_quantile",
    "wilcoxon_auc",
]
