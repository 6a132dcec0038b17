from .comparison import Comparison, compare_clutter, compare_noise
from .findings import claims
from .inputs import PhantomInBeam, task_labels
from .regions import TaskRegions, regions_by_task, task_regions
from .study import GangStudy, figure_6_surfaces, reproduce_gang2011

__all__ = [
    "Comparison",
    "GangStudy",
    "PhantomInBeam",
    "TaskRegions",
    "claims",
    "compare_clutter",
    "compare_noise",
    "figure_6_surfaces",
    "regions_by_task",
    "reproduce_gang2011",
    "task_labels",
    "task_regions",
]
