"""What everything.py times: for each feature a small job, a usual one and one ten times that.

Inputs are made in the current folder. A job writes to OUT, which is cleared after each run.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import peers
import tifffile
from backgrounds import spheres, stirred
from reconstruction import GEOMETRY, two_spheres
from scipy.special import ndtr

from tomobench import analysis, core, studies
from tomobench.acquisition import load_bench, plan
from tomobench.analysis.readers import read_ratings, reader_study_auc
from tomobench.analysis.reconstruction import load_scan
from tomobench.app import write_report
from tomobench.core.tables import write_table
from tomobench.studies.afc import build_study, regions_from_files
from tomobench.studies.detector_qc import measure_detector
from tomobench.studies.gang2011 import figure_6_surfaces
from tomobench.studies.importing import import_session
from tomobench.studies.sweeps import sweep

OUT = "out"
PARK = "park2010-modality", "sim-park2010"
RNG = np.random.default_rng(0)


@dataclass(frozen=True)
class Case:
    size: str
    command: str
    call: Callable[[], object] | None = None
    peer: peers.Peer | None = None


@cache
def session(stirs):
    return studies.run(*PARK, f"stirs-{stirs}", overrides={"stirs": stirs}).folder


@cache
def backgrounds(stirs, views):
    """The files of stirred images and of seven signals."""
    paths = f"images-{stirs}-{views}.npy", f"signals-{views}.npy"
    np.save(paths[0], stirred(range(stirs), np.linspace(-20, 20, views), 370, 370))
    np.save(paths[1], spheres(views))
    return paths


def saved(name, array):
    np.save(name, array)
    return name


def help_():
    yield Case("", "--help")


def planning():
    for stirs in (20, 200, 2000):
        call = partial(plan, *PARK, overrides={"stirs": stirs})
        yield Case(f"{stirs} stirs", f"plan {PARK[0]} --bench {PARK[1]} --set stirs={stirs}", call)


def running():
    for stirs in (3, 20, 200):
        call = partial(studies.run, *PARK, OUT, overrides={"stirs": stirs})
        yield Case(f"{stirs} stirs", f"run {PARK[0]} --bench {PARK[1]} --out {OUT} --set stirs={stirs}", call)


def on_sessions(command, function, peer=None):
    for stirs in (3, 20, 200):
        folder = session(stirs)
        yield Case(f"{stirs} stirs", command.format(folder), partial(function, folder), peer and peer(folder))


def importing():
    for count, side in ((40, 256), (360, 512), (3600, 512)):
        folder = Path(f"tiffs-{count}")
        folder.mkdir()
        for number in range(count):
            tifffile.imwrite(folder / f"{number}.tif", RNG.integers(4096, size=(side, side), dtype=np.uint16))
        peer = peers.here("tifffile + h5py", peers.tiffs_to_hdf5, folder)
        yield Case(
            f"{count} TIFFs of {side}²", f"import {folder} --out {OUT}", partial(import_session, folder, OUT), peer
        )


def observing(command, function, sizes, options="", peer=None):
    for stirs, views in sizes:
        images, signals = backgrounds(stirs, views)
        call = partial(function, images, signals)
        feasible = peer and 100 * (stirs - 1) > 1369 * views
        rival = peers.here("np.cov + solve", peer, images, signals) if feasible else None
        yield Case(f"{stirs} x {views} x 370²", f"{command} {images} --signal {signals} {options}", call, rival)


def reconstructing():
    for views, side in ((45, 96), (89, 256), (890, 256)):
        projections, angles_deg = two_spheres(views)
        stack, voxel_mm = saved("views.npy", projections), 266.24 / side
        np.savetxt("angles.txt", angles_deg)
        lengths = {name: getattr(GEOMETRY, name) for name in ("sad_mm", "sdd_mm", "pitch_mm")}
        options = " ".join(f"--{name.replace('_', '-')} {mm}" for name, mm in {**lengths, "voxel_mm": voxel_mm}.items())

        def call(stack=stack, side=side, voxel_mm=voxel_mm, lengths=lengths):
            scan = load_scan(stack, angles_deg=Path("angles.txt"), **lengths)
            analysis.reconstruct(scan, shape=(side,) * 3, voxel_mm=voxel_mm, filter="ramp")

        command = f"reconstruct {stack} --angles-deg angles.txt {options} --shape {side},{side},{side} --filter ramp"
        peer = peers.rtk(stack, *lengths.values(), voxel_mm, side, side, side)
        yield Case(f"{views} x 512² into {side}³", f"{command} --out volume.npy", call, peer)


def noise_power():
    for count, side in ((40, 70), (256, 256), (2560, 256)):
        path = saved("regions.npy", RNG.normal(1000, 10, (count, side, side)).astype(np.float32))

        def call(path=path, side=side):
            analysis.noise_power_spectrum(path, pitch_mm=0.2, region=side).radial()

        yield Case(f"{count} x {side}²", f"nps {path} --pitch-mm 0.2 --region {side}", call, peers.pylinac(path))


def edges():
    for count, side in ((1, 256), (16, 512), (10, 2048)):
        rows, columns = np.indices((side, side))
        edge = ndtr(columns - side / 2 - 0.05 * rows) + RNG.normal(0, 0.01, (count, side, side))
        path = saved("edge.npy", edge.astype(np.float32))
        yield Case(f"{count} x {side}²", f"mtf {path} --pitch-mm 0.2", partial(analysis.edge_mtf, path, pitch_mm=0.2))


def efficiency():
    for floods in (16, 64, 640):
        folder = studies.run("detector-qc", PARK[1], f"qc-{floods}", overrides={"series.flood.repeats": floods}).folder
        yield Case(f"{floods} floods of 512²", f"dqe {folder}", partial(measure_detector, folder))


def predicting():
    bench = load_bench("sim-gang2011")
    for views in (22, 89, 890):
        call = partial(analysis.predict, bench, arc_deg=200, views=views)
        yield Case(f"{views} views", f"predict --bench sim-gang2011 --arc-deg 200 --views {views}", call)
    yield Case("40 x 36 scans, four tasks", "", partial(figure_6_surfaces, bench))


def forced_choice():
    for trials in (12, 120, 1200):
        present, absent = (
            saved(f"{name}.npy", RNG.normal(size=(count, 70, 70)).astype(np.float32))
            for name, count in (("present", trials), ("absent", 8 * trials))
        )

        def call(present=present, absent=absent):
            build_study([regions_from_files(present, absent)], OUT)

        yield Case(f"{trials} trials", f"afc build --present {present} --absent {absent} --out {OUT}", call)


def ratings():
    for readers, cases in ((5, 100), (20, 500), (20, 5000)):
        rows = ((r, c, m, c % 2, RNG.normal() + c % 2) for r in range(readers) for c in range(cases) for m in "AB")
        path = write_table(Path("scores.csv"), ["reader", "case", "modality", "truth", "score"], rows)
        yield Case(f"{readers} x {cases} cases", f"readers {path}", lambda p=path: reader_study_auc(read_ratings(p)))


def sweeping():
    yield Case("gang2011-arcs", f"sweep gang2011-arcs --out {OUT}", partial(sweep, "gang2011-arcs", OUT))
    for workers in (2, 1):
        yield Case(f"park2010-angles, {workers} at a time", f"sweep park2010-angles --out {OUT} --workers {workers}")


def demo():
    yield Case("", f"demo --out {OUT}")


def reproducing():
    for words in ("park2010 --quick", "park2010", "gang2011 --quick", "gang2011"):
        yield Case(words, f"reproduce {words} --out {OUT}")


_STIRS = (5, 1), (19, 3), (190, 3)
FEATURES = {
    "help": help_,
    "demo": demo,
    "plan": planning,
    "run": running,
    "replay": partial(on_sessions, f"replay {{}} --out {OUT}", lambda folder: studies.replay(folder, OUT)),
    "info": partial(on_sessions, "info {}", core.session_info),
    "verify": partial(
        on_sessions, "verify {}", core.verify_session, partial(peers.here, "h5py + zlib", peers.checksums)
    ),
    "report": partial(on_sessions, "report {}", write_report),
    "import": importing,
    "hotelling": partial(
        observing, "hotelling", analysis.hotelling_observer, (*_STIRS, (20, 25)), peer=peers.sample_hotelling
    ),
    "cho": partial(observing, "cho", analysis.channelized_observer, _STIRS),
    "fourier": partial(
        observing, "fourier", partial(analysis.fourier_observers, pitch_mm=0.195), _STIRS, "--pitch-mm 0.195"
    ),
    "reconstruct": reconstructing,
    "nps": noise_power,
    "mtf": edges,
    "dqe": efficiency,
    "predict": predicting,
    "afc": forced_choice,
    "readers": ratings,
    "sweep": sweeping,
    "reproduce": reproducing,
}
