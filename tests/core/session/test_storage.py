import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from tomobench.core.errors import InputError, RunError, StorageError
from tomobench.core.session import (
    FrameKind,
    FrameRecord,
    FrameState,
    Header,
    SeriesLayout,
    SessionWriter,
    Use,
    open_session,
    slots,
    verify_session,
)

HEADER = Header(
    "test",
    (
        SeriesLayout("host", (0.0, 10.0), 3, slots=4),
        SeriesLayout("guest", (0.0,), 3, slots=4, host="host"),
        SeriesLayout("other", (0.0,), 3, slots=4),
    ),
    (3, 5),
    pitch_mm=0.2,
    geometry={"sad_mm": 600.0, "sdd_mm": 900.0, "pitch_mm": 0.2},
)
EVERY_SERIES = [Use("host"), Use("guest"), Use("other")]


def frame(number):
    return np.arange(15, dtype=np.uint16).reshape(3, 5) + 100 * number


def store_dark(writer, number):
    writer.store(frame(number), FrameRecord(FrameKind.DARK, step=number), EVERY_SERIES)


@pytest.fixture
def folder(tmp_path):
    with SessionWriter.create(tmp_path / "s", HEADER) as writer:
        store_dark(writer, 0)
        writer.store(frame(1), FrameRecord(FrameKind.PROJECTION, 1), [Use("host", 0, 0), Use("guest", 0, 0)])
        writer.store(frame(2), FrameRecord(FrameKind.PROJECTION, 2, angle_deg=10.0), [Use("host", 0, 1)])
    return tmp_path / "s"


def test_a_shared_frame_is_stored_once_and_stock_h5py_finds_it_from_any_folder(folder, good_frames):
    assert good_frames(folder) == {
        "host": [frame(number).tolist() for number in (0, 1, 2)],
        "guest": [frame(number).tolist() for number in (0, 1)],
        "other": [frame(0).tolist()],
    }
    with h5py.File(folder / "guest.h5") as file:
        assert file["entry/instrument/detector/data"].is_virtual


def test_files_grow_when_the_spares_run_out(folder, good_frames):
    with SessionWriter(folder) as writer:
        for number in range(3, 30):
            store_dark(writer, number)
    assert good_frames(folder)["host"] == [frame(number).tolist() for number in range(30)]
    assert len(good_frames(folder)["guest"]) == 29
    assert verify_session(folder)["damaged"] == []


def test_a_crash_after_any_write_leaves_the_frame_in_all_series_or_in_none(folder, tmp_path, monkeypatch, good_frames):
    originals = {path: path.read_bytes() for path in folder.iterdir()}
    before, write_all, outcomes = good_frames(folder), slots.write_all, set()
    for writes_allowed in range(1000):
        for path, content in originals.items():
            path.write_bytes(content)
        budget = iter(range(writes_allowed))

        def write_until_the_crash(file, data, budget=budget):
            next(budget)
            write_all(file, data)

        with SessionWriter(folder) as writer, monkeypatch.context() as patch:
            patch.setattr(slots, "write_all", write_until_the_crash)
            try:
                store_dark(writer, 7)
                break
            except StopIteration:
                pass
        if writes_allowed % 8 and writes_allowed < 64:
            continue  # the rows' many fields are all alike
        SessionWriter(folder).close()
        after = good_frames(folder)
        assert after in (before, {name: [*frames, frame(7).tolist()] for name, frames in before.items()})
        outcomes.add(after == before)
    assert outcomes == {True, False}


def test_frames_set_aside_keep_their_pixels_but_lose_their_key(folder, good_frames):
    with SessionWriter(folder) as writer:
        writer.set_aside([1, 2])
    session = open_session(folder)
    assert good_frames(folder)["host"] == [frame(0).tolist()]
    assert session.rows["state"].tolist() == [FrameState.GOOD, FrameState.SET_ASIDE, FrameState.SET_ASIDE]
    assert np.array_equal(session.series["host"].read(2), frame(2))


def test_a_flipped_bit_is_found_by_verify_and_never_read(folder, cli):
    with h5py.File(folder / "host.h5", "r+") as file:
        file["entry/instrument/detector/data"][1, 0, 0] ^= 1
    outcome = cli("verify", folder)
    assert outcome.status == 1
    assert "host.h5: frame 1 fails its checksum" in outcome.err
    with pytest.raises(InputError, match="checksum"):
        open_session(folder).series["guest"].read(1)


def test_a_second_writer_is_turned_away_and_nothing_is_overwritten(folder):
    with SessionWriter(folder), pytest.raises(RunError, match="Another run"):
        SessionWriter(folder)
    with pytest.raises(InputError, match="not empty"):
        SessionWriter.create(folder, HEADER)


def test_a_viewer_may_hold_a_file_but_an_editor_may_not(folder):
    with h5py.File(folder / "host.h5"), SessionWriter(folder) as writer:
        store_dark(writer, 3)
        assert len(open_session(folder).rows) == 4
    with h5py.File(folder / "host.h5", "r+"), pytest.raises(StorageError, match="Another program holds"):
        SessionWriter(folder)


def test_a_torn_last_line_is_dropped_but_damage_is_reported(folder):
    journal = folder / "journal.jsonl"
    journal.write_bytes(journal.read_bytes() + b'{"event":"fin')
    assert not open_session(folder).complete
    with SessionWriter(folder) as writer:
        writer.log("finished")
    assert open_session(folder).complete
    journal.write_bytes(journal.read_bytes().replace(b'"finished"', b"finished"))
    with pytest.raises(InputError, match="line 2 is damaged"):
        open_session(folder)


def test_a_newer_format_is_refused(folder, cli):
    journal = folder / "journal.jsonl"
    first = json.loads(journal.read_text())
    first["header"] |= {"format_version": 2, "something_new": 1}
    journal.write_text(json.dumps(first) + "\n")
    outcome = cli("info", folder)
    assert (outcome.status, "Upgrade tomobench" in outcome.err) == (2, True)


def test_a_truncated_file_is_refused_by_name(folder, cli):
    os.truncate(folder / "host.h5", 2000)
    outcome = cli("info", folder)
    assert (outcome.status, "host.h5 is missing or damaged" in outcome.err) == (2, True)


def test_a_run_too_big_for_the_disk_leaves_nothing_behind(tmp_path):
    with pytest.raises(InputError, match="GB free"):
        SessionWriter.create(tmp_path / "s", replace(HEADER, frame_shape=(10**7, 10**7)))
    assert not (tmp_path / "s").exists()


@pytest.mark.parametrize("name", ["host", "guest"])
def test_nexusformat_finds_no_fault(folder, name):
    from nexusformat.nexus.validate import validate_application

    assert validate_application(str(folder / f"{name}.h5")) == (0, 0)


def test_pynxtools_finds_no_fault(folder):
    validations = [
        subprocess.Popen(
            [Path(sys.executable).with_name("pynx"), "validate", path],
            text=True,
            stderr=subprocess.STDOUT,
            stdout=subprocess.PIPE,
        )
        for path in (folder / "host.h5", folder / "guest.h5")
    ]
    for report in [validation.communicate()[0] for validation in validations]:
        assert "is valid according to" in report, report
