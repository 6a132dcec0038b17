from .commissioning import check_bench, snap, write_starter_files
from .demo import acquire_demo
from .detector_qc import measure_detector
from .gang2011 import reproduce_gang2011
from .importing import import_session
from .park2010 import reproduce_park2010
from .replaying import replay
from .running import resume, run
from .sweeps import sweep

__all__ = [
    "acquire_demo",
    "check_bench",
    "import_session",
    "measure_detector",
    "replay",
    "reproduce_gang2011",
    "reproduce_park2010",
    "resume",
    "run",
    "snap",
    "sweep",
    "write_starter_files",
]
