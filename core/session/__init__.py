"""A session on disk: one NXtomo file for each series, and a journal."""

from tomobench.core.session.header import FORMAT_VERSION, Header, SeriesLayout
from tomobench.core.session.reader import Series, Session, is_session, open_session
from tomobench.core.session.records import FrameKind, FrameRecord, FrameState, Use
from tomobench.core.session.summary import session_info, verify_session
from tomobench.core.session.writer import SessionWriter

__all__ = [
    "FORMAT_VERSION",
    "FrameKind",
    "FrameRecord",
    "FrameState",
    "Header",
    "Series",
    "SeriesLayout",
    "Session",
    "SessionWriter",
    "Use",
    "is_session",
    "open_session",
    "session_info",
    "verify_session",
]
