import pytest
from hypothesis import given
from hypothesis import strategies as st

from tomobench.core.documents import overridden, parse_overrides, read_document
from tomobench.core.errors import InputError


def test_a_document_builds_on_its_base_but_another_driver_starts_afresh(tmp_path):
    (tmp_path / "a.toml").write_text('[limits]\nx = 1\ny = 2\n[probe]\ndriver = "p"\nrange = 3')
    (tmp_path / "b.toml").write_text('base = "a.toml"\n[Limits]\nY = 5\n[probe]\ndriver = "q"')
    assert read_document(tmp_path / "b.toml", tmp_path) == {"limits": {"x": 1, "y": 5}, "probe": {"driver": "q"}}


def test_bases_in_a_circle_are_refused(tmp_path):
    (tmp_path / "a.toml").write_text('base = "a.toml"')
    with pytest.raises(InputError, match="circle"):
        read_document(tmp_path / "a.toml", tmp_path)


def test_overrides_are_toml_or_bare_text_and_reach_into_lists():
    overrides = parse_overrides(["a.b=[1, 2]", "name = two words", "shots.1.kv=40", "gone="])
    table = {"gone": 1, "shots": [{"kv": 20}, {"kv": 30}]}
    assert overridden(table, overrides) == {"a": {"b": [1, 2]}, "name": "two words", "shots": [{"kv": 20}, {"kv": 40}]}
    assert table["shots"][1] == {"kv": 30}


@given(st.text("ab.0=[]{}\"' \n", max_size=12))
def test_any_override_is_applied_or_refused_in_words(text):
    try:
        assert isinstance(overridden({"a": [{"b": 1}], "b": 2}, parse_overrides([text])), dict)
    except InputError as error:
        assert str(error)
