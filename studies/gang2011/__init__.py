"""The study of Gang et al. 2011 on the simulated bench."""

from tomobench.studies.gang2011.regions import TaskRegions, regions_by_task, task_labels, task_regions

__all__ = ["TaskRegions", "regions_by_task", "task_labels", "task_regions"]
