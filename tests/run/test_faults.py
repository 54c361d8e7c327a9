"""Faults, on real processes."""

import resource
import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest

from pipeline.cli import main

SMALL = ["preset=smoke", "preset.step=12", "preset.words=0.01", "preset.sample=0.002"]
RUN = ["run", "dataset=demo", "experiment=pkm_tailored_hard_density", *SMALL]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def entries(pattern="*/**/*"):
    return [
        p
        for p in Path("cache").glob(pattern)
        if p.is_file() and p.suffix not in (".bovw-lock", ".bovw-claim", ".bovw-partial")
    ]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOVW_CACHE", str(folder / "cache"))
        assert main([*RUN, f"output={folder / 'run'}", "workers=1"]) == 0
    return folder / "run"


@pytest.fixture
def expected(undisturbed):
    return shutil.copytree(undisturbed, "expected")


@pytest.mark.parametrize(
    ("how", "stage"), [(signal.SIGKILL, "codebooks/*"), (signal.SIGKILL, "vectors/*/*"), (signal.SIGINT, "vectors/*/*")]
)
def test_a_killed_run_resumes_with_what_it_had_finished(spawn, bovw, expected, same_scores, how, stage):
    process = spawn(*RUN, "output=out", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(lambda: entries(stage))
    process.send_signal(how)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    finished = {path: path.stat().st_mtime_ns for path in entries()}
    assert bovw(*RUN, "output=out").status == 0
    same_scores("out", expected)
    assert finished == {path: path.stat().st_mtime_ns for path in finished}


@pytest.mark.slow
def test_a_full_disk_leaves_earlier_results_and_models_intact(spawn, bovw, textures, expected, same_scores):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    fit = ["fit", textures, "model.bovw"]
    bovw(*fit)
    before = {path: path.read_bytes() for path in (Path("model.bovw"), *Path(expected).iterdir())}
    # The first fails as it fills the cache, and the second, whose cache is warm, as it saves.
    for command in ([*RUN, f"output={expected}"], fit):
        process = spawn(*command, preexec_fn=fill_disk)
        message = process.communicate()[1]
        assert process.returncode == 1
        assert "too large" in message
        assert "Traceback" not in message
    assert before == {path: path.read_bytes() for path in before}
    assert not list(Path().rglob("*partial"))
    bovw(*RUN, "output=out")
    same_scores("out", expected)


@pytest.mark.slow
def test_two_runs_share_one_cache(spawn, expected, same_scores):
    for name, process in {name: spawn(*RUN, f"output={name}", "disk_gb=0.005") for name in "ab"}.items():
        assert process.wait() == 0, process.stderr.read()
        same_scores(name, expected)


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:-40] + bytes(8) + b"!" + data[-31:]]
)
def test_damaged_entries_are_rebuilt(bovw, same_scores, damage):
    bovw(*RUN, "output=first")
    for path in entries()[::2] + entries("scores/*"):
        path.write_bytes(damage(path.read_bytes()))
    assert bovw(*RUN, "output=second").status == 0
    same_scores("first", "second")


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_scores_though_a_worker_is_killed(spawn, expected, same_scores):
    from distributed import Client

    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    spawn("scheduler", *loopback, "--port", "0", "--scheduler-file", "scheduler.json", module="dask")
    workers = [
        spawn("worker", *loopback, "--scheduler-file", "scheduler.json", "--no-nanny", "--nthreads", "1", module="dask")
        for _ in "ab"
    ]
    with Client(scheduler_file="scheduler.json", timeout=60) as client:
        client.wait_for_workers(2, 60)
        process = spawn(*RUN, "engine=dask", f"engine.address='{client.scheduler.address}'", "output=out")
        wait_for(lambda: entries("vectors/*/*") or process.poll())
        assert all("numba" in " ".join(m.path for m in psutil.Process(w.pid).memory_maps()) for w in workers)
        workers[0].kill()
        assert process.poll() is None
        assert process.wait(120) == 0, process.stderr.read()
    same_scores("out", expected)


@pytest.mark.slow
def test_dask_starts_its_own_cluster_on_loopback(spawn, expected, same_scores):
    process = spawn(*RUN, "engine=dask", "workers=2", "output=out")
    wait_for(lambda: entries("samples/*") or process.poll())
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
    assert {c.laddr.ip for member in family for c in member.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
    assert process.wait(120) == 0
    same_scores("out", expected)


def test_the_cache_command_shows_and_clears_only_its_own(bovw, tiny):
    bovw("run", *tiny)
    Path("cache/samples/mine.txt").write_text("kept")
    assert float(bovw("cache").out.split()[-1]) > 0
    assert float(bovw("cache", "--clear").out.split()[-1]) == 0
    assert entries() == [Path("cache/samples/mine.txt")]
