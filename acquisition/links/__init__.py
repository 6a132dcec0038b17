"""Serial, TCP and VISA links, and the control lines that fire a generator."""

from tomobench.acquisition.links.lines import ControlLines, LinesSettings
from tomobench.acquisition.links.link import NUMBER, Dialect, Link, LinkedDevice
from tomobench.acquisition.links.settings import FlowControl, Framing, LinkSettings

__all__ = [
    "NUMBER",
    "ControlLines",
    "Dialect",
    "FlowControl",
    "Framing",
    "LinesSettings",
    "Link",
    "LinkSettings",
    "LinkedDevice",
]
