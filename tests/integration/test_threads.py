"""The default number of threads, on machines that are described by their files in /sys and /proc."""

import os
import sys
from pathlib import Path

import llama_cpp
import pytest

from structgen import Model
from tests.tiny_models import write_model

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="describes Linux machines")

ALL = set(range(16))
# Processors n and n + 8 share a core.
PAIRS = {f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings": f"{0x101 << cpu % 8:04x}" for cpu in ALL}


def version_2(group, limits):
    return {"/proc/self/cgroup": f"0::{group}"} | {f"/sys/fs/cgroup{at}/cpu.max": limit for at, limit in limits.items()}


def version_1(group, at, quota):
    files = {f"/sys/fs/cgroup/cpu{at}/cpu.cfs_quota_us": quota, f"/sys/fs/cgroup/cpu{at}/cpu.cfs_period_us": 100000}
    return {"/proc/self/cgroup": f"5:cpuset:/other\n4:cpu,cpuacct:{group}\n0::/"} | files


MACHINES = {
    "two processors to a core": (ALL, PAIRS, 8),
    "pinned to two cores' siblings": ({0, 1, 8, 9}, PAIRS, 2),
    "pinned to four cores": ({0, 1, 2, 3}, PAIRS, 4),
    "no topology": (ALL, {}, 16),
    "efficiency cores": (ALL, PAIRS | {"/sys/devices/cpu_core/cpus": "0-1,2,8-10"}, 3),
    "pinned to efficiency cores": ({4, 5}, PAIRS | {"/sys/devices/cpu_core/cpus": "0-2,8-10"}, 2),
    "a container's quota": (ALL, PAIRS | version_2("/", {"": "350000 100000"}), 3),
    "a quota below one core": (ALL, PAIRS | version_2("/", {"": "20000 100000"}), 1),
    "a quota above the cores": (ALL, PAIRS | version_2("/", {"": "1200000 100000"}), 8),
    "no quota": (ALL, PAIRS | version_2("/", {"": "max 100000"}), 8),
    "an unreadable quota": (ALL, PAIRS | version_2("/", {"": "1 0"}), 8),
    "a parent's quota": (ALL, PAIRS | version_2("/a/b", {"/a/b": "500000 100000", "/a": "100000 50000"}), 2),
    "a service's quota in version 1": (ALL, PAIRS | version_1("/a", "/a", 300000), 3),
    "a container's quota in version 1": (ALL, PAIRS | version_1("/docker/abc", "", 200000), 2),
    "no quota in version 1": (ALL, PAIRS | version_1("/", "", -1), 8),
    "more cores than ggml takes": (set(range(600)), {}, 512),
}


@pytest.fixture
def machine(monkeypatch):
    def become(allowed, files):
        def read_text(path, *args, **options):
            if not str(path).startswith(("/sys/", "/proc/")):
                return real(path, *args, **options)
            if str(path) not in files:
                raise FileNotFoundError(path)
            return f"{files[str(path)]}\n"

        real = Path.read_text
        monkeypatch.setattr(Path, "read_text", read_text)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: allowed)

    return become


@pytest.fixture
def threads_of(tmp_path, monkeypatch):
    """The threads that llama.cpp is asked for, to write and to read prompts, by a model with these options."""
    asked, real = [], llama_cpp.llama_cpp.llama_init_from_model

    def init(weights, params):
        asked[:] = params.n_threads, params.n_threads_batch
        return real(weights, params)

    def load(**options):
        Model(write_model(tmp_path / "tiny.gguf"), **options).close()
        return asked

    monkeypatch.setattr(llama_cpp.llama_cpp, "llama_init_from_model", init)
    return load


@pytest.mark.parametrize(("allowed", "files", "threads"), MACHINES.values(), ids=MACHINES)
def test_there_is_a_thread_for_each_core_that_may_be_used(machine, threads_of, allowed, files, threads):
    machine(allowed, files)
    assert threads_of() == [threads, threads]


def test_a_given_number_is_kept(machine, threads_of):
    machine(ALL, PAIRS | version_2("/", {"": "100000 100000"}))
    assert threads_of(n_threads=12) == [12, 12]


@pytest.mark.parametrize(
    ("allowed", "address", "given", "expected"),
    [
        (ALL, "", (None, None), (2, 4)),
        ({0, 1, 8, 9}, "", (None, None), (1, 2)),
        (ALL, "", (None, 1), (8, 1)),
        (ALL, "", (4, None), (4, 4)),
        (ALL, "", (None, 16), (1, 16)),
        ({0}, "auto", (None, None), (4, 4)),
    ],
)
def test_actors_fill_this_machines_cores_or_a_clusters_cpus(machine, monkeypatch, allowed, address, given, expected):
    """The pairs are actors and the threads of each. No Ray starts: one of 16 CPUs seems to be connected already."""
    import ray.data

    from structgen import Grammar
    from structgen.runs.ray import ray_extractor

    machine(allowed, PAIRS)
    monkeypatch.setenv("RAY_ADDRESS", address)
    monkeypatch.setattr(ray, "is_initialized", lambda: True)
    monkeypatch.setattr(ray, "nodes", lambda: [{"Alive": True, "Resources": {"CPU": 16.0}}])
    count, threads = given
    with ray_extractor({"n_threads": threads}, Grammar.from_json_schema({}), {}, count, None) as extract:
        assert (extract.keywords["actors"].count, extract.keywords["actors"].cpus) == expected
