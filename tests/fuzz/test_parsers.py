"""A short, seeded run of mutations through each parser. `run` fuzzes them at length."""

import runpy
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wildsplat_sdk import Scene, WildSplatError

TARGETS = runpy.run_path(str(Path(__file__).with_name("targets.py")))
WORDS = [b"-1", b"0", b"1e999", b"1e308", b"nan", b"null", b"[]", b'"', b"9" * 5000, b"\xff" * 8]


@st.composite
def mutations(draw, seeds):
    data = draw(st.sampled_from(seeds))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(1, len(data)))
        new = draw(st.sampled_from(WORDS) | st.binary(max_size=4))
        data = data[:start] + new + data[start + draw(st.sampled_from([0, 1, len(new), 9999])) :]
    return data


@pytest.mark.parametrize("name", TARGETS["PARSERS"])
def test_a_python_parser_reads_its_seeds_and_raises_only_our_error(name, tmp_path):
    seeds = TARGETS["SEEDS"][name](tmp_path)
    assert all(len(TARGETS["PARSERS"][name](seed, tmp_path)) > 0 for seed in seeds)

    @settings(max_examples=400)
    @given(mutations(seeds))
    def check(data):
        TARGETS["try_parsing"](name, data, tmp_path)

    check()


def test_a_quaternion_whose_square_overflows_is_refused(tmp_path):
    model = b"t1 PINHOLE 9 9 9 9 4 4" + TARGETS["PARTITION"] + b"1 1e200 0 0 0 0 0 0 1 a.png"
    with pytest.raises(WildSplatError, match="line 1: The quaternion holds 1e"):
        TARGETS["parse_cameras"](model, tmp_path)


def test_the_ply_reader_gives_no_more_gaussians_than_were_saved(tmp_path):
    @settings(max_examples=400)
    @given(mutations(TARGETS["SEEDS"]["ply"](tmp_path)))
    def check(data):
        (tmp_path / "in.ply").write_bytes(data)
        with suppress(WildSplatError):
            assert len(Scene.load(tmp_path / "in.ply")) <= 2

    check()
