"""The cascaded model of tomosynthesis and cone-beam CT (Gang et al. 2011): detectability without an exposure."""

from tomobench.analysis.cascade.clutter import MeasuredClutter, PowerLaw, read_clutter
from tomobench.analysis.cascade.model import (
    DEFAULT_DETECTOR_KERMA_UGY,
    CascadeModel,
    Prediction,
    default_voxel_mm,
    detector_spectrum,
)
from tomobench.analysis.cascade.scan import Scan
from tomobench.analysis.cascade.tasks import (
    GAUSSIAN_TASKS,
    TASKS,
    Task,
    ball_spectrum,
    cube_task,
    gaussian_task,
    object_task,
    sphere_task,
)

__all__ = [
    "DEFAULT_DETECTOR_KERMA_UGY",
    "GAUSSIAN_TASKS",
    "TASKS",
    "CascadeModel",
    "MeasuredClutter",
    "PowerLaw",
    "Prediction",
    "Scan",
    "Task",
    "ball_spectrum",
    "cube_task",
    "default_voxel_mm",
    "detector_spectrum",
    "gaussian_task",
    "object_task",
    "read_clutter",
    "sphere_task",
]
