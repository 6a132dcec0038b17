"""The cascaded model of tomosynthesis and cone-beam CT (Gang et al. 2011): detectability without an exposure."""

from tomobench.analysis.cascade.clutter import MeasuredClutter, PowerLaw, read_clutter
from tomobench.analysis.cascade.model import (
    DEFAULT_DETECTOR_KERMA_UGY,
    DEFAULT_KV,
    FIELD_MM,
    CascadeModel,
    Prediction,
    default_voxel_mm,
    detector_spectrum,
    predict,
)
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
    "DEFAULT_DETECTOR_KERMA_UGY",
    "DEFAULT_KV",
    "FIELD_MM",
    "GAUSSIAN_TASKS",
    "TASKS",
    "CascadeModel",
    "MeasuredClutter",
    "PowerLaw",
    "Prediction",
    "Scan",
    "Task",
    "cube_task",
    "default_voxel_mm",
    "detector_spectrum",
    "gaussian_task",
    "object_task",
    "predict",
    "read_clutter",
    "sphere_task",
]
