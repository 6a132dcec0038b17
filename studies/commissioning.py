"""From nothing to a connected, aligned bench: starter files, a check of every device, and one trial exposure."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tomobench.acquisition.bench import BenchSource, load_bench
from tomobench.acquisition.operator import Operator
from tomobench.acquisition.planning import plan
from tomobench.acquisition.rig import Contact, Rig
from tomobench.acquisition.tape import Tape
from tomobench.core.arrays import Floats, Mask
from tomobench.core.errors import InputError
from tomobench.core.session import FrameKind, Session, Use
from tomobench.core.settings import validated
from tomobench.protocols.expansion import scans
from tomobench.protocols.loading import ProtocolSource, load_protocol
from tomobench.protocols.model import Protocol
from tomobench.protocols.steps import OPEN_BEAM, Dark, Expose, Flush, Step
from tomobench.studies.running import run_plan, surroundings_of

_STARTERS = Path(__file__).with_name("starters")
_SNAP_UGY = 20.0
_SNAP_SHARE_OF_MAX_KV = 0.8


@dataclass(frozen=True)
class Snap:
    session: Session
    counts: Floats
    """The whole frame, above its dark."""
    saturated: Mask
    crop: tuple[slice, slice]
    air_kerma_ugy: float
    technique: str


def write_starter_files(folder: str | Path = ".") -> list[Path]:
    """Write a commented bench.toml and protocol.toml. Neither is overwritten."""
    copies = {starter: Path(folder) / starter.name for starter in sorted(_STARTERS.glob("*.toml"))}
    if existing := [str(path) for path in copies.values() if path.exists()]:
        raise InputError(f"Nothing was written, so as to keep {' and '.join(existing)}. Give another folder.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    return [shutil.copyfile(starter, path) for starter, path in copies.items()]


def check_bench(bench: BenchSource) -> dict[str, Contact]:
    """Connect to every device and identify it, by read-only queries: nothing moves and no x-rays are made."""
    bench = load_bench(bench)
    with surroundings_of(bench) as surroundings, Rig(bench, surroundings, Tape()) as rig:
        return rig.contact()


def snap(
    bench: BenchSource,
    out: str | Path,
    *,
    protocol: ProtocolSource | None = None,
    kv: float | None = None,
    mas: float | None = None,
    angle_deg: float = 0.0,
    phantom: str | None = None,
    yes: bool = False,
    operator: Operator | None = None,
) -> Snap:
    """One dark and one exposure of the whole panel, kept as the session `out`.

    The crop, the phantom and the technique are those of the protocol's first series; without one, a low dose.
    """
    bench = load_bench(bench)
    max_kv = min(bench.limits.max_kv, float(bench.generator.rating.kv[-1]))
    wanted = {"kv": round(_SNAP_SHARE_OF_MAX_KV * max_kv), "air_kerma_ugy": _SNAP_UGY}
    table = {"name": "snap", "phantom": next(iter(bench.phantoms), OPEN_BEAM), "dose_tolerance": 0.3, **wanted}
    crop = (slice(0, bench.panel.frame_shape[0]), slice(0, bench.panel.frame_shape[1]))
    if protocol is not None:
        intended = plan(protocol, bench)
        first, crop = scans(intended.protocol)[0], intended.window
        table |= {key: value for key, value in vars(first.doses[0]).items() if key != "key"} | {
            "phantom": first.phantom
        }
    given = {key: value for key, value in {"kv": kv, "mas": mas, "phantom": phantom}.items() if value is not None}
    single = load_protocol(
        validated(Protocol, {**table, "series": {"snap": {"angles_deg": [angle_deg]}}}, "snap"), given
    )
    dose = scans(single)[0].doses[0]
    exposure = Expose(FrameKind.PROJECTION, dose, single.phantom, angle_deg, (Use("snap", 0, 0),), 0, judged=False)
    steps: list[Step] = [Flush(single.flush_frames), Dark((Use("snap"),), 0), exposure]
    planned = plan(single, bench, steps=steps)
    session = run_plan(planned, replace(planned.header(), protocol=None), Path(out), yes, operator)
    series = session.series["snap"]
    slot = series.slots(FrameKind.PROJECTION)[0]
    frame, dark = series.read(slot), series.read(series.slots(FrameKind.DARK)[0])
    return Snap(
        session,
        np.subtract(frame, dark, dtype=np.float32),
        frame >= bench.panel.saturation_counts,
        crop,
        float(series.rows["air_kerma_ugy"][slot]),
        str(planned.settings[dose].technique),
    )
