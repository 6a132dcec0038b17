from .commissioning import check_bench, snap, write_starter_files
from .demo import acquire_demo
from .replaying import replay
from .running import resume, run

__all__ = ["acquire_demo", "check_bench", "replay", "resume", "run", "snap", "write_starter_files"]
