from .apparatus import Apparatus
from .beam import Beam
from .errors import (
    BeamStateUnknown,
    DeviceError,
    ExposureSpoiled,
    InputError,
    LimitError,
    LinkError,
    RunError,
    StorageError,
    TomobenchError,
)
from .formats import RawLayout, read_stack
from .geometry import Crop, Geometry
from .panel import Panel
from .phantom import Phantom, load_phantom
from .session import Session, open_session, session_info, verify_session

__all__ = [
    "Apparatus",
    "Beam",
    "BeamStateUnknown",
    "Crop",
    "DeviceError",
    "ExposureSpoiled",
    "Geometry",
    "InputError",
    "LimitError",
    "LinkError",
    "Panel",
    "Phantom",
    "RawLayout",
    "RunError",
    "Session",
    "StorageError",
    "TomobenchError",
    "load_phantom",
    "open_session",
    "read_stack",
    "session_info",
    "verify_session",
]
