"""The cascaded model of tomosynthesis and cone-beam CT (Gang et al. 2011): detectability without an exposure."""

from tomobench.analysis.cascade.clutter import MeasuredClutter, PowerLaw
from tomobench.analysis.cascade.model import CascadeModel, Prediction, detector_spectrum
from tomobench.analysis.cascade.scan import Scan
from tomobench.analysis.cascade.tasks import (
    GAUSSIAN_TASKS,
    TASKS,
    Task,
    cube_task,
    gaussian_task,
    object_task,
    sphere_task,
)

__all__ = [
    "GAUSSIAN_TASKS",
    "TASKS",
    "CascadeModel",
    "MeasuredClutter",
    "PowerLaw",
    "Prediction",
    "Scan",
    "Task",
    "cube_task",
    "detector_spectrum",
    "gaussian_task",
    "object_task",
    "sphere_task",
]
