"""Each run is a new process, because the cache matters only between processes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CALLER = """
import numpy as np
from callee import shift
from constants import SCALE
from tsclf.core.jit import borrow, kernel

@kernel
def run(x):
    return SCALE * shift(borrow(x)[0])

print(run(np.ones(1)), sum(run.stats.cache_hits.values()))
"""
CALLEE = "from tsclf.core.jit import inner\n@inner\ndef shift(x):\n    return x + {}\n"
FULL_DISK = "import os\ndef fail(*_): raise OSError(28, 'No space left')\nos.replace = fail"
UNTESTED_NUMBA = "import numba\nnumba.version_info = (9, 9)"


@pytest.fixture
def run_kernel(tmp_path):
    """Return the kernel's value, whether it came from the cache, and the standard error."""

    def run(shift=1, scale=1, setup="", installation="first", numba_cache_dir=""):
        if not (source := tmp_path / installation).exists():
            source.mkdir()
            (source / "caller.py").write_text(CALLER)
        (source / "callee.py").write_text(CALLEE.format(shift))
        (source / "constants.py").write_text(f"SCALE = {scale}")
        environment = os.environ | {
            "PYTHONPATH": str(Path(__file__).parents[1]),
            "XDG_CACHE_HOME": str(tmp_path / "cache"),
            "NUMBA_CACHE_DIR": str(numba_cache_dir),
        }
        command = [sys.executable, "-B", "-c", f"{setup}\nimport caller"]
        process = subprocess.run(
            command, cwd=source, env=environment, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        assert len(list(source.iterdir())) == 3
        value, hit_count = process.stdout.split()
        return float(value), bool(int(hit_count)), process.stderr

    return run


def test_edited_or_corrupt_code_is_never_run(run_kernel, tmp_path):
    assert run_kernel() == (2, False, "")
    [cache_file] = (tmp_path / "cache/tsclf").rglob("*.nbc")
    assert run_kernel(shift=2) == (3, False, "")
    assert run_kernel(shift=2, scale=2) == (6, False, "")
    cache_file.write_bytes(cache_file.read_bytes()[:-1])
    assert run_kernel() == (2, False, "")


def test_installations_share_the_cache_and_only_unused_files_expire(run_kernel, tmp_path):
    run_kernel()
    [first_file] = tmp_path.rglob("*.nbc")
    assert run_kernel(shift=2, installation="second") == (3, False, "")
    assert run_kernel() == (2, True, "")
    os.utime(first_file, (0, 0))
    run_kernel(shift=3)
    assert not first_file.exists()
    assert len(list(tmp_path.rglob("*.nbc"))) == 2


def test_failure_to_save_is_reported_with_its_cause(run_kernel, tmp_path):
    value, _, message = run_kernel(setup=FULL_DISK)
    assert value == 2
    assert f"Cannot cache compiled code in {tmp_path}/cache/tsclf: No space left" in message


@pytest.mark.parametrize("setup", ["", UNTESTED_NUMBA], ids=["tested", "untested"])
def test_unusable_cache_directory_is_reported(run_kernel, tmp_path, setup):
    (tmp_path / "file").touch()
    value, _, message = run_kernel(setup=setup, numba_cache_dir=tmp_path / "file/cache")
    assert value == 2
    assert f"Cannot cache compiled code in {tmp_path}/file/cache" in message


def test_untested_numba_uses_its_public_cache(run_kernel):
    assert run_kernel(setup=UNTESTED_NUMBA) == (2, False, "")
    assert run_kernel(shift=2, setup=UNTESTED_NUMBA) == (3, False, "")
    assert run_kernel(shift=2, setup=UNTESTED_NUMBA) == (3, True, "")
