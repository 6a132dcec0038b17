from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tomobench.core.errors import InputError
from tomobench.core.session import FrameKind
from tomobench.protocols import Protocol, expand, load_protocol
from tomobench.protocols.steps import Dark, Expose, Place, Stir, Wait

CLEAN = "kv = 40\nair_kerma_ugy = 100\nstirs = 2\n[series.a]\nangles_deg = [0, 10]\n"


def projections(protocol):
    return [step for step in expand(protocol) if isinstance(step, Expose) and step.kind == FrameKind.PROJECTION]


def test_the_central_view_serves_both_series_under_isodose_per_projection():
    views = projections(load_protocol("park2010-projection", {"stirs": 1}))
    assert [(view.angle_deg, len(view.uses)) for view in views] == [(-20, 1), (0, 2), (20, 1)]


def test_both_series_get_the_same_total_under_isodose_per_modality():
    totals = Counter()
    for view in projections(load_protocol("park2010-modality", {"stirs": 1})):
        totals[view.uses[0].series] += view.dose.air_kerma_ugy
    assert totals == pytest.approx({"dbt": 33 * 8.764, "mammography": 33 * 8.764})


def test_each_phantom_is_put_in_once_and_the_uniform_one_is_not_stirred():
    steps = expand(load_protocol("park2010-modality", {"stirs": 3, "uniform_repeats": 2}))
    assert [step.phantom for step in steps if isinstance(step, Place)] == ["none", "variable", "uniform"]
    assert [step.phantom for step in steps if isinstance(step, Stir)] == ["variable"] * 3


def test_periodic_darks_fall_between_stirs_and_at_the_end():
    overrides = {"stirs": 4, "darks": 1, "darks_every_frames": 5, "periodic_darks": 1, "flats": 1}
    letters = {Dark: "d", Stir: "s", Expose: "x"}
    steps = expand(load_protocol("park2010-projection", overrides))
    assert "".join(letters.get(type(step), "") for step in steps) == "dxsxxxsxxxdsxxxsxxxd"


def test_a_repeating_pause_comes_after_every_so_many_stirs():
    overrides = {"stirs": 7, "settle_s": 0, "pauses": [{"after_stirs": 3, "repeat": True, "wait_s": 9}]}
    assert [step.stir for step in expand(load_protocol("park2010-modality", overrides)) if isinstance(step, Wait)] == [
        3,
        6,
    ]


@pytest.mark.parametrize(
    ("keys", "angles"),
    [
        ({"arc_deg": 40, "views": 4}, (-15, -5, 5, 15)),
        ({"arc_deg": 40, "views": 3, "include_ends": True}, (-20, 0, 20)),
        ({"arc_deg": 30, "step_deg": 10}, (-10, 0, 10)),
        ({"arc_deg": 60, "views": 1, "include_ends": True}, (0,)),
    ],
)
def test_arcs(keys, angles):
    assert Protocol(kv=40, mas=1, series={"a": keys}).series["a"].view_angles_deg == angles


@given(
    st.lists(st.lists(st.sampled_from([-20, 0, 20, 360]), min_size=1, max_size=5), min_size=1, max_size=4),
    st.integers(1, 3),
)
def test_every_view_of_every_series_is_exposed_exactly_once_under_its_own_key(angle_lists, stirs):
    series = {f"s{number}": {"angles_deg": angles} for number, angles in enumerate(angle_lists)}
    views = projections(Protocol(kv=40, mas=1, stirs=stirs, series=series))
    served = sorted((*use, view.angle_deg) for view in views for use in view.uses)
    wanted = [
        (name, stir, *view)
        for name in series
        for stir in range(stirs)
        for view in enumerate(series[name]["angles_deg"])
    ]
    assert served == wanted
    assert len({view.key for view in views}) == len(views)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("stirs", "stris", "stris: unknown key. Did you mean stirs?"),
        ("air_kerma_ugy", "air_kerma_mgy", "air_kerma_mgy: unknown key or unit. Write air_kerma_ugy or air_kerma_mr"),
        ("angles_deg", "angles_rad", "series.a.angles_rad: unknown key or unit. Write angles_deg"),
        ("40", '"40 kV"', "kv: '40 kV' is not a number"),
        ("40", "nan", "kv: the value should be a finite number"),
        ("stirs = 2", "stirs = true", "stirs: true is not a value"),
        ("stirs = 2", "stirs = 1000000000", "stirs: the value should be less than or equal to 200000"),
        ("stirs = 2", "stirs = 150000", "over 200,000 frames"),
        ("stirs = 2", "mas = 2", "air_kerma_ugy and mas both set the dose"),
        ("kv = 40", "", "series.a has no kv"),
        ("series.a", 'series."../a"', "cannot be a file's name"),
        ("[0, 10]", "[0, 10", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_file_key_and_fix(tmp_path, old, new, message):
    path = tmp_path / "mine.toml"
    path.write_text(CLEAN.replace(old, new))
    with pytest.raises(InputError, match=r"mine\.toml") as refusal:
        load_protocol(path)
    assert message in str(refusal.value)


def test_letter_case_and_a_byte_order_mark_change_nothing(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(CLEAN)
    clean = load_protocol(path)
    path.write_text(
        CLEAN.replace("kv", "kV").replace("ugy", "uGy").replace("\n", "\r\n"), encoding="utf-8-sig", newline=""
    )
    assert load_protocol(path) == clean


def test_choices_and_phantom_names_may_be_in_any_letter_case():
    assert load_protocol("park2010-modality", {"isodose": "Modality", "phantom": "VARIABLE"}) == load_protocol(
        "park2010-modality"
    )


def test_a_dose_given_as_an_override_replaces_the_files():
    protocol = load_protocol("park2010-projection", {"mas": 4})
    assert (protocol.mas, protocol.air_kerma_mr) == (4, None)
