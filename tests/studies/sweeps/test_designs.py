import numpy as np
import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.analysis.cascade import CascadeModel, Scan
from tomobench.core.errors import InputError
from tomobench.core.physics import tube_spectrum
from tomobench.core.physics.tissue import uniform_slab
from tomobench.simulators.phantoms import arrange
from tomobench.simulators.projector import Illumination, Projector
from tomobench.studies.sweeps import Sweep, designs_of, load_sweep
from tomobench.studies.sweeps.beams import Irradiation
from tomobench.studies.sweeps.ranking import ranked
from tomobench.studies.sweeps.trials import Score


def park(**keys):
    base = {"protocol": "park2010-modality", "bench": "sim-park2010", "series": "dbt", "fixed": {"stirs": 3}}
    return designs_of(Sweep(**base | keys))


def test_the_bundled_park_sweep_spans_the_designs_at_equal_dose():
    sweep = load_sweep("park2010-angles")
    designs = designs_of(sweep.model_copy(update={"fixed": sweep.fixed | {"stirs": 1}}))
    assert len(designs) >= 20
    assert {1, 25} <= {len(one.trial.angles_deg) for one in designs}
    assert max(np.ptp(one.trial.angles_deg) for one in designs) == 60
    assert [one.air_kerma_ugy for one in designs] == pytest.approx([33 * 8.764] * len(designs))


def test_keys_reach_the_series_the_protocol_the_bench_and_the_phantom(sweep_file):
    (design,) = designs_of(
        sweep_file("""
        [vary]
        dose_shares = [[1, 2, 1]]
        series.dbt.arc_deg = [30]
        Views = [3]
        settle_s = [9]
        bench.geometry.sad_mm = [1110]
        "phantom.spheres.0.count" = [2]
        """)
    )
    assert design.trial.angles_deg == (-10, 0, 10)
    assert np.divide(design.trial.kermas_ugy, 33 * 8.764) == pytest.approx([0.25, 0.5, 0.25])
    assert design.protocol.settle_s == 9
    assert (design.bench.geometry.sad_mm, design.bench.geometry.entrance_mm) == (1110, 1085)
    assert design.trial.phantom.spheres[0].count == 2


def test_equal_dose_in_mas_follows_the_tubes_output():
    usual, hard = park(equal_dose={"mas": 6}, designs=[{}, {"kv": 46, "bench.beam.filters_mm.Al": 2}])
    assert usual.protocol.series["design"].mas == 6
    assert hard.air_kerma_ugy == pytest.approx(usual.air_kerma_ugy)
    outputs = [tube_spectrum(one.bench.beam, one.trial.kv).air_kerma_ugy for one in (usual, hard)]
    assert hard.protocol.series["design"].mas * outputs[1] == pytest.approx(6 * outputs[0])


def test_equal_dose_inside_matches_a_sum_over_depth():
    designs = park(equal_dose={"air_kerma_ugy": 200, "at": "inside"}, vary={"kv": [30, 40, 46]})
    means_ugy = []
    for one in designs:
        slab, thickness_mm = uniform_slab(one.trial.phantom)
        spectrum = tube_spectrum(one.bench.beam, one.trial.kv, distance_mm=1230).with_kerma(one.air_kerma_ugy)
        depths_mm = (np.arange(200) + 0.5) / 200 * thickness_mm
        means_ugy.append(np.mean([spectrum.filtered(slab, depth_mm).air_kerma_ugy for depth_mm in depths_mm]))
    assert means_ugy == pytest.approx([means_ugy[1]] * 3, rel=2e-3)
    assert designs[0].air_kerma_ugy > designs[1].air_kerma_ugy == pytest.approx(200)


def test_the_contrast_changes_with_kv_as_a_simulated_lesions_does():
    water = load_bench("sim-park2010").phantoms["uniform"].as_table()
    lesion = {"label": "a", "size_mm": 4, "material": "nylon", "centres_mm": [(0, 0, 0)]}
    bench = load_bench("sim-park2010", {"phantoms.lesion": water | {"objects": [lesion]}})
    projector = Projector(bench, window=np.s_[760:776, 1016:1032])
    seen, predicted = [], []
    for kv in (30, 46):
        lights = (Illumination(arrange(bench.phantoms[name], None), 0, kv, 100) for name in ("lesion", "uniform"))
        seen.append(abs(np.subtract(*map(projector.line_integrals, lights))[8, 8]))
        predicted.append(Irradiation(bench, bench.phantoms["uniform"], kv).contrast_per_mm("nylon", "water"))
    assert predicted[0] / predicted[1] == pytest.approx(seen[0] / seen[1], rel=0.02)
    assert seen[0] > 1.5 * seen[1]
    soft, usual = park(vary={"kv": [30, 40]}, fixed={"air_kerma_mr": 10, "stirs": 3})
    assert soft.trial.relative_contrast > 1.3 and usual.trial.relative_contrast == 1


def test_flats_are_dimmed_where_they_would_saturate():
    usual, bright = park(vary={"air_kerma_mr": [33, 60]}, fixed={"angles_deg": [0], "stirs": 3})
    assert usual.protocol.flat_dose_fraction == 1 > bright.protocol.flat_dose_fraction


def test_the_cascade_sweep_agrees_with_the_model_asked_directly():
    sweep = load_sweep("gang2011-arcs").model_copy(update={"vary": {"arc_deg": [40], "views": [70]}})
    (design,) = designs_of(sweep)
    bench, (slab, thickness_mm) = design.bench, uniform_slab(design.trial.phantom)
    spectrum = tube_spectrum(bench.beam, 120, distance_mm=1440).scaled(0.127 * 28 / 70).filtered(slab, thickness_mm)
    expected = CascadeModel(bench, spectrum=spectrum).predict(Scan(arc_deg=40, views=70)).dprime["small"]["NPWEi"]
    assert design.trial.score([], "").value == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "give 0 designs"),
        ("[vary]\nkv = 40", "vary.kv"),
        ("[vary]\nkv = [40, 60]", "kv = 60"),
        ("[vary]\nveiws = [3]", "unknown key"),
        ("[vary]\nviews = [3]", "arc_deg with views"),
        ("[vary]\nmas = [1, 2]", "both set the dose"),
        ("[vary]\nseries.mammography.kv = [30]", "only the series dbt"),
        ("[vary]\nphantom = ['edge']", "in a container"),
        ("[vary]\nbench.panel.electrons_per_count = [5]", "saturates"),
        ("[vary]\nbench.panel.rows = [100]", "do not fit on the panel"),
        ("series = 'dtb'\n[[designs]]", "Did you mean dbt"),
        ("[cascade]\n[[designs]]", "two ways to score"),
        ("[hotelling]\nstirs = 10000\nfield_mm = 60\n[[designs]]", "GB, the limit"),
        ("[hotelling]\nlesion = 'adipose'\n[[designs]]", "no signal"),
        ("[vary]\n" + "".join(f"k{key} = [1, 2, 3, 4]\n" for key in range(30)), "Give 1 to 5,000"),
    ],
)
def test_bad_sweeps_are_refused_before_any_work(sweep_file, cli, tmp_path, text, message):
    outcome = cli("sweep", sweep_file(text), "--out", tmp_path / "out")
    assert outcome.status == 2 and message in outcome.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "vary", [{"angles_deg": [[0]]}, {"angles_deg": [[-9, 1, 9]]}, {"phantom.spheres.0.count": [1, 2]}]
)
def test_the_cascaded_model_refuses_what_it_cannot_see(vary):
    with pytest.raises(InputError, match=r"with \[hotelling\]"):
        park(cascade={}, vary=vary)


def scores_of(by_stir):
    count = by_stir.shape[1]
    return [Score(value=row.mean(), left_out=((row.sum() - row) / (count - 1)).tolist()) for row in by_stir]


def test_the_truly_best_design_is_seldom_ruled_out_and_a_small_shared_difference_is_seen():
    rng, kept, seen = np.random.default_rng(0), [], []
    for _ in range(300):
        by_stir = (1 + 0.05 * rng.normal(size=16)) * (1 + 0.005 * rng.normal(size=(20, 16)))
        by_stir[-1] *= 0.985
        ranking = {one.design: one for one in ranked(range(20), scores_of(by_stir))}
        kept.append(ranking[0].could_be_best)
        seen.append(not ranking[19].could_be_best and ranking[19].ci[1] > ranking[0].ci[0])
    assert np.mean(kept) >= 0.96 and np.mean(seen) >= 0.96
