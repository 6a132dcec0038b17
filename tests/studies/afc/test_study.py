import csv

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tomobench.analysis.fourier import proportion_correct_from_dprime
from tomobench.core.errors import InputError, RunError
from tomobench.studies.afc import (
    Design,
    Reader,
    ReadingRoom,
    Regions,
    build_study,
    open_study,
    read_answers,
    regions_from_volume,
    score_study,
)
from tomobench.studies.running import run

ANN = Reader(name="Ann", screen_pixel_mm=0.25, distance_mm=600)


def regions(present=6, absent=48, dprime=20.0, known=True, **names):
    rng = np.random.default_rng(0)
    signal = np.exp(-(np.hypot(*np.mgrid[-7.5:8, -7.5:8]) ** 2) / 12)
    signal *= dprime / np.linalg.norm(signal)
    noise = rng.normal(size=(present + absent, 16, 16))
    return Regions(noise[:present] + signal, noise[present:], signal=signal if known else None, **names)


def read(room, reader, count=1000):
    """A script that picks the brightest centre."""
    asked = []
    while len(asked) < count and (question := room.question(reader)):
        choice = int(question.grey[:, 5:11, 5:11].sum(axis=(1, 2)).argmax())
        asked.append((question, room.answer(reader, number=question.number, choice=choice, response_s=1.5)))
    return asked


def test_the_papers_regions_make_five_trials_and_one_for_training_with_nothing_shared(tmp_path):
    made = regions()
    (condition,) = build_study([made], tmp_path).conditions
    assert (len(condition.training), len(condition.trials)) == (1, 5)
    assert sorted(np.ravel(condition.training + condition.trials)) == list(range(54))
    assert all(trial[0] < 6 <= min(trial[1:]) for trial in condition.trials)


def test_the_window_is_the_papers(tmp_path):
    absent = np.linspace(100, 200, 8 * 4).reshape(8, 2, 2)
    low, high = build_study([Regions(np.full((1, 2, 2), 150.0), absent)], tmp_path).conditions[0].window
    assert (high - low, (high + low) / 2) == pytest.approx((220 - 90, 150))


def test_each_task_trains_and_then_tests_and_only_training_gives_feedback(tmp_path):
    study = build_study([regions(task=task, condition=arc) for task in "ab" for arc in "12"], tmp_path, Design(seed=1))
    with ReadingRoom(study) as room:
        asked = read(room, ANN)
    assert [question.training for question, _ in asked] == ([True] * 2 + [False] * 10) * 2
    assert len({question.task for question, _ in asked[:12]}) == 1
    assert all((feedback is not None) == question.training for question, feedback in asked)
    assert [one.readers.correct for one in score_study(tmp_path).conditions] == [5] * 4


def test_the_record_says_what_was_shown_and_readers_get_their_own_order(tmp_path):
    study = build_study([regions(60, 480)], tmp_path, Design(seed=2, window=(-10, 10)))
    with ReadingRoom(study) as room:
        (question, _), *_ = read(room, ANN)
        read(room, ANN.model_copy(update={"name": "Bo"}))
    answers = read_answers(study)
    for grey, region, (up, across) in zip(question.grey, answers[0]["regions"], answers[0]["flips"], strict=True):
        expected = study.regions(0)[region][:: 1 - 2 * up, :: 1 - 2 * across]
        assert np.abs(grey - (expected + 10) * 255 / 20).max() < 0.51
    assert [one["trial"] for one in answers[:60]] != [one["trial"] for one in answers[60:]]
    assert {one["position"] for one in answers} == set(range(9))
    assert np.mean([one["flips"] for one in answers]) == pytest.approx(0.5, abs=0.05)


def test_a_reader_continues_after_a_crash_and_a_stale_answer_is_dropped(tmp_path):
    study = build_study([regions()], tmp_path)
    with ReadingRoom(study) as room:
        read(room, ANN, 3)
        waiting = room.question(ANN)
        with pytest.raises(RunError, match="already being served"):
            ReadingRoom(study)
    with (study.answers_folder / "journal.jsonl").open("a") as file:
        file.write('{"event":"ans')
    again = Reader(name=" ANN ", screen_pixel_mm=0.25, distance_mm=600)
    with ReadingRoom(open_study(tmp_path)) as room:
        room.answer(again, number=2, choice=0, response_s=1)
        assert_array_equal(room.question(again).grey, waiting.grey)
        read(room, again)
    assert score_study(study).readers == {"Ann": 5}


def test_models_reach_the_closed_form_in_white_noise(tmp_path):
    (score,) = score_study(build_study([regions(500, 4000, 2.0)], tmp_path, Design(training=0, seed=0))).conditions
    for name in ("PW", "NPW"):
        assert score.models[name].dprime == pytest.approx(2, abs=0.12)
        assert score.models[name].on_trials.proportion_correct.value == pytest.approx(
            proportion_correct_from_dprime(2, 9), abs=0.05
        )
    assert score.readers is None


def test_models_that_learn_the_signal_find_nothing_in_noise(tmp_path):
    (score,) = score_study(build_study([regions(60, 480, 0.0, known=False)], tmp_path, Design(seed=0))).conditions
    assert all(abs(model.dprime) < 0.5 for model in score.models.values())


def test_the_readers_display_reaches_the_eye_filter_and_efficiency(tmp_path):
    study = build_study([regions(120, 960, 2.5)], tmp_path, Design(seed=0))
    with ReadingRoom(study) as room:
        read(room, ANN)
    usual, near = score_study(study), score_study(study, distance_mm=100)
    assert (usual.display.distance_mm, usual.display.shown_pixel_mm) == (600, 0.5)
    assert near.conditions[0].models["NPWE"].dprime < 0.9 * usual.conditions[0].models["NPWE"].dprime
    efficiency = usual.conditions[0].efficiency["NPW"]
    assert efficiency.ci[0] < (1 / 1.05) ** 2 < efficiency.ci[1]  # the script's square is close to the ideal template


def test_regions_are_cut_from_a_volume_at_their_sites(tmp_path):
    volume = np.random.default_rng(0).normal(size=(20, 9, 30)).astype(np.float32)
    np.save(tmp_path / "v.npy", volume)
    (tmp_path / "sites.csv").write_text("x_mm,y_mm,z_mm,truth\n2,1,-1,1\n0,0,0,0\n")
    (found,) = regions_from_volume(tmp_path / "v.npy", tmp_path / "sites.csv", voxel_mm=0.5, size=6)
    assert_array_equal([*found.present, *found.absent], [volume[5:11, 6, 16:22], volume[7:13, 4, 12:18]])
    with pytest.raises(InputError, match="line 2: z_mm '-1' puts the region outside"):
        regions_from_volume(tmp_path / "v.npy", tmp_path / "sites.csv", voxel_mm=0.5, size=18)


@pytest.mark.parametrize(
    ("present", "absent", "message"),
    [
        (np.ones((6, 4, 4)), np.arange(7 * 16.0).reshape(7, 4, 4), "8 absent regions"),
        (np.ones((6, 4, 5)), np.ones((48, 4, 4)), "of one size"),
        (np.full((6, 4, 4), np.nan), np.ones((48, 4, 4)), "NaN"),
        (np.ones((6, 4, 4)), np.ones((48, 4, 4)), "all the same"),
    ],
)
def test_unusable_regions_leave_nothing_behind(tmp_path, present, absent, message):
    with pytest.raises(InputError, match=message):
        build_study([Regions(present, absent)], tmp_path / "study")
    assert not (tmp_path / "study").exists()


def test_the_commands(cli, tmp_path):
    made, study = regions(), tmp_path / "study"
    np.savez(tmp_path / "r.npz", present=made.present, absent=made.absent)
    build = [
        "afc",
        "build",
        "--present",
        f"{tmp_path}/r.npz:present",
        "--absent",
        f"{tmp_path}/r.npz:absent",
        "--out",
        study,
    ]
    assert cli(*build, "--json").json["conditions"][0]["trials"] == 5
    assert "never overwritten" in cli(*build).err
    assert "No reader" in cli("afc", "score", study).out
    assert "NPWEi (model)" in cli("afc", "models", study).out
    with ReadingRoom(open_study(study)) as room:
        read(room, ANN.model_copy(update={"name": "=1+1"}))
    assert "5/5" in cli("afc", "score", study, "--csv", tmp_path / "answers.csv").out
    assert cli("afc", "score", study, "--json").json["conditions"][0]["readers"]["az"] == 1
    assert "No reader named Bo" in cli("afc", "score", study, "--reader", "Bo").err
    rows = list(csv.DictReader((tmp_path / "answers.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["reader"], row["correct"]) for row in rows] == [("'=1+1", "1")] * 6


def test_a_session_gives_a_condition_for_each_series_and_a_signal_that_models_find(cli, tmp_path):
    scan = {"series": {"wide": {"arc_deg": 200, "views": 15}}, "phantom": "uniform", "uniform_repeats": 0}
    run("gang2011-views", "sim-gang2011", tmp_path / "s", overrides={**scan, "darks": 2, "flats": 4, "warm_up": []})
    built = cli("afc", "build", tmp_path / "s", "--out", tmp_path / "study", "--seed", 0, "--json").json
    assert built["conditions"] == [{"task": "uniform", "condition": "wide", "training": 1, "trials": 5}]
    score = score_study(tmp_path / "study")
    assert score.simulated and score.models_know_the_signal
    assert score.conditions[0].models["NPW"].dprime > 0.5
