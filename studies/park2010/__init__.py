"""The study of Park et al. 2010 on the simulated bench: mammography against three-view tomosynthesis."""

from tomobench.studies.park2010.findings import Finding, findings
from tomobench.studies.park2010.study import PAPER, QUICK, ParkStudy, Size, reproduce_park2010

__all__ = ["PAPER", "QUICK", "Finding", "ParkStudy", "Size", "findings", "reproduce_park2010"]
