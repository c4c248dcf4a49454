import subprocess
from pathlib import Path

import pytest

CPP = Path(__file__).parents[2] / "cpp"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    program = tmp_path_factory.mktemp("embedding") / "embedding"
    sources = [
        CPP / "src/one_pass/memory.cpp",
        CPP / "src/pipeline/raw_frame.cpp",
        Path(__file__).with_name("embedding.cpp"),
    ]
    subprocess.run(
        ["c++", "-std=c++20", f"-I{CPP}/include", f"-I{CPP}/src", *sources, "-o", program],
        check=True,
    )
    return lambda *words: subprocess.check_output([program, *map(str, words)], text=True).strip()


@pytest.mark.parametrize(
    ("layout", "stride", "masked", "photo"),
    [
        (0, 0, 0, "0 1 2 3 4 5 6 7 8 9 10 11"),
        (1, 10, 0, "2 1 0 5 4 3 12 11 10 15 14 13"),
        (2, 0, 0, "0 1 2 4 5 6 8 9 10 12 13 14"),
        (3, 20, 1, "2 1 0 255 6 5 4 0 22 21 20 0 26 25 24 255"),
        (4, 5, 0, "0 0 0 1 1 1 5 5 5 6 6 6"),
    ],
)
def test_raw_frames_become_rgb(run, layout, stride, masked, photo):
    assert run("frame", layout, stride, masked) == photo


def test_a_stride_in_pixels_is_refused(run):
    assert "stride is 2, but its rows take 6 bytes" in run("frame", 0, 2, 0)


V2 = {
    "proc/self/cgroup": "0::/robot/mapper",
    "sys/fs/cgroup/robot/memory.max": "5000",
    "sys/fs/cgroup/robot/memory.current": "4000",
    "sys/fs/cgroup/robot/memory.stat": "anon 3500\ninactive_file 300\nactive_file 200",
    "sys/fs/cgroup/robot/mapper/memory.max": "max",
}
V1_IN_A_CONTAINER = {
    "proc/self/cgroup": "5:cpu:/\n4:memory:/docker/abc",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "9000",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": "2000",
    "sys/fs/cgroup/memory/memory.stat": "inactive_file 1\ntotal_inactive_file 50",
}


@pytest.mark.parametrize(("files", "room"), [({}, 10240), (V2, 1500), (V1_IN_A_CONTAINER, 7050)])
def test_available_memory_is_the_tightest_limit(run, tmp_path, files, room):
    for name, text in (files | {"proc/meminfo": "MemFree: 2 kB\nMemAvailable: 10 kB"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert run("memory", tmp_path) == str(room)
