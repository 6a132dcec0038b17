"""The multi-projection Hotelling observer of Park et al. 2010, by three estimators."""

from tomobench.analysis.detectability import Detectability, snr_ratio
from tomobench.analysis.hotelling.observer import ESTIMATORS, Estimator, hotelling_observer
from tomobench.analysis.signals import Signals, sphere_signals

__all__ = ["ESTIMATORS", "Detectability", "Estimator", "Signals", "hotelling_observer", "snr_ratio", "sphere_signals"]
