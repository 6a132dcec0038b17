"""Running a recorded session again, with no hardware and no waiting."""

import shutil
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from tomobench.acquisition.executor import execute
from tomobench.acquisition.planning import Plan, plan
from tomobench.acquisition.surroundings import Surroundings
from tomobench.acquisition.tape import Player, Tape, TapeEnded, TapeMismatch, traffic_path
from tomobench.core.clock import VirtualClock
from tomobench.core.documents import Overrides
from tomobench.core.errors import InputError, RunError, StorageError, TomobenchError
from tomobench.core.progress import Progress, silent
from tomobench.core.session import Session, SessionWriter, open_session, verify_session
from tomobench.protocols.loading import ProtocolSource
from tomobench.simulators.recording import RecordedBench
from tomobench.studies.running import stored_plan


def replay(
    session: Session | str | Path,
    out: str | Path,
    *,
    protocol: ProtocolSource | None = None,
    overrides: Overrides | None = None,
    through_simulators: bool = False,
    progress: Progress = silent,
) -> Session:
    """Replay `session` into the new session `out`.

    The drivers run against the recorded traffic, and must send exactly what they sent then. With another protocol,
    with `through_simulators`, or for a session from another release, simulators serve its frames and readings instead.
    """
    source, out = open_session(session.folder if isinstance(session, Session) else session), Path(out)
    recorded = stored_plan(source)
    same_release = source.header.software == f"tomobench {version('tomobench')}"
    has_traffic = any(traffic_path(source.folder, leg + 1).exists() for leg in range(len(source.events("started"))))
    if protocol or overrides or through_simulators or not (same_release and has_traffic):
        wanted = plan(protocol or recorded.protocol, recorded.bench, overrides=overrides)
        _through_simulators(source, recorded, wanted, out, progress)
    else:
        _against_traffic(source, out, progress)
    return open_session(out)


def _through_simulators(source: Session, recorded: Plan, wanted: Plan, out: Path, progress: Progress) -> None:
    header = wanted.header(seed=source.header.seed, replay_of=str(source.folder))
    with RecordedBench(source, recorded, wanted) as bench, SessionWriter.create(out, header) as writer:

        def stop_as_recorded(stirs_done: int) -> str | None:
            return source.events("precise")[-1]["reason"] if stirs_done == bench.stirs else None

        execute(wanted, writer, bench, stop_rule=stop_as_recorded, progress=progress)


def _against_traffic(source: Session, out: Path, progress: Progress) -> None:
    verified = verify_session(source.folder)
    if verified["damaged"]:
        raise InputError(verified["damaged"][0])
    SessionWriter.create(out, replace(source.header, replay_of=str(source.folder))).close()
    for leg in range(1, len(source.events("started")) + 1):
        planned, traffic = stored_plan(source, leg), traffic_path(out, leg)
        traffic.touch()
        with suppress(FileNotFoundError):  # that leg died before it recorded anything
            shutil.copyfile(traffic_path(source.folder, leg), traffic)
        flips = planned.bench.geometry.flips
        frames = (series.read(slot)[flips] for series, slot in source.frames if series.rows["leg"][slot] == leg)
        with SessionWriter(out) as writer, traffic.open(encoding="ascii", errors="replace") as lines:
            try:
                execute(planned, writer, _Playback(Player(lines, frames)), progress=progress)
            except TapeMismatch as mismatch:
                raise RunError(
                    f"The replay departs from {traffic_path(source.folder, leg)} at {mismatch}. If the driver was "
                    "meant to change, replay with --through-simulators."
                ) from None
            except StorageError:
                raise
            except (TapeEnded, TomobenchError):
                pass  # as the recorded leg ended; the comparison below tells if it was not
    replayed = open_session(out)
    if replayed.rows.tobytes() != source.rows.tobytes() or replayed.complete < source.complete:
        raise RunError(
            f"The recorded traffic gives {len(replayed.rows)} frames that are not the {len(source.rows)} frames of "
            f"{source.folder}. It may be cut short: replay with --through-simulators."
        )


class _Playback(Surroundings):
    def __init__(self, player: Player) -> None:
        super().__init__()
        self.clock = VirtualClock()
        self._player = player

    def tape(self, writer: SessionWriter) -> Tape:
        return self._player
