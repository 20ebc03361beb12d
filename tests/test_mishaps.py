"""Full disks, kills, closed pipes, forks and damaged caches: nothing is lost, and nothing hangs."""

import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import joblib
import pytest
from numpy.testing import assert_array_equal
from oracles import noisy_classes

from widemargin import SVC, load, save

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
FULL_DISK = "import resource, signal; signal.signal(signal.SIGXFSZ, signal.SIG_IGN)\n"
FULL_DISK += "resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))\n"
SAVE = (
    "import widemargin; model = widemargin.load('large.wm')\n{}\nwidemargin.save(model, 'old.wm')"
)
COMPILED = """from widemargin.runtime.compiler import compiled

@compiled
def double(x):
    return 2 * x
"""


def python(program, **variables):
    words, options = [sys.executable, "-c", program], {"capture_output": True, "text": True}
    return subprocess.run(words, env=os.environ | variables, timeout=200, **options)


@pytest.fixture
def old(written):
    save(SVC().fit(*noisy_classes(300, 3)), "large.wm")
    return written(b"the old model", "old.wm")


def test_a_full_disk_leaves_the_old_file_and_no_draft(old):
    assert "File too large: 'old.wm'" in python(SAVE.format(FULL_DISK)).stderr
    assert old.read_bytes() == b"the old model"
    assert len(list(Path().iterdir())) == 2


def test_a_kill_during_a_save_leaves_the_old_file(old):
    result = python(SAVE.format("import os; os.fsync = lambda _: os.kill(os.getpid(), 9)"))
    assert result.returncode == -signal.SIGKILL
    assert old.read_bytes() == b"the old model"


def test_a_closed_pipe_ends_a_command_quietly(old, written):
    words = [
        sys.executable,
        "-m",
        "widemargin",
        "predict",
        "large.wm",
        written("1,2,0.5\n" * 10**5),
    ]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"label\n"
        process.stdout.close()
        assert b"Error" not in process.stderr.read()


def test_code_compiles_whatever_has_become_of_its_cache(written):
    written(COMPILED, "module.py")
    call = "import module; print(module.double(2), module.double(0.25))"
    assert python(FULL_DISK + call, NUMBA_CACHE_DIR="cache").stdout == "4 0.5\n"
    python(call, NUMBA_CACHE_DIR="cache")
    first, second = sorted(Path("cache").glob("*/*.nbc"))
    first.write_bytes(second.read_bytes())  # as when two processes compile at once
    second.write_bytes(b"")
    assert python(call, NUMBA_CACHE_DIR="cache").stdout == "4 0.5\n"
    next(Path("cache").glob("*/*.nbi")).write_bytes(b"")
    assert python(call, NUMBA_CACHE_DIR="cache").stdout == "4 0.5\n"


def test_code_compiles_where_nothing_is_writable(written):
    written(COMPILED, "module.py")
    blocked = str(written("a file", "__pycache__").resolve() / "below")
    variables = {"HOME": blocked, "XDG_CACHE_HOME": blocked, "NUMBA_CACHE_DIR": blocked}
    assert python("import module; print(module.double(2))", **variables).stdout == "4\n"


def fitted(n_rows):
    return SVC(n_jobs=2).fit(*noisy_classes(n_rows, 5)).dual_coef_


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fits_after_a_fork_and_under_joblib():
    expected = fitted(3000)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        results = pool.map_async(fitted, [3000, 3000]).get(200)
    X, y = noisy_classes(3000, 5)
    models = joblib.Parallel(2)(joblib.delayed(SVC().fit)(X, y) for _ in range(2))
    for result in [*results, *(model.dual_coef_ for model in models)]:
        assert_array_equal(result, expected)


def test_output_to_a_redirected_stream_keeps_what_it_holds(old, written):
    words = ["-m", "widemargin", "predict", "large.wm", written("1,2,0.5\n"), "-o", "/dev/stdout"]
    with old.open("ab") as log:
        subprocess.run([sys.executable, *words], stdout=log, check=True)
    assert old.read_bytes().startswith(b"the old modellabel\n")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_training_goes_on_when_nothing_can_be_said(written):
    words = [sys.executable, "-m", "widemargin", "train", written("x,y\n0,a\n9,b\n")]
    with Path("/dev/full").open("wb") as full:
        subprocess.run(words, stdout=full, stderr=full, check=False)
    assert load("data.wm").classes_.tolist() == ["a", "b"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_the_cache_keeps_to_a_limit_on_addresses():
    program = """import psutil, resource; from widemargin.runtime.memory import cache_bytes
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**28, -1))
print(cache_bytes("auto", 99))"""
    assert 0 < int(python(program).stdout) <= 2**26
