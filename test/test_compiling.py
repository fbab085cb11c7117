import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lvs_ros.compiling import compiled, decay

MODULE = """
from lvs_ros.compiling import compiled, decay

@compiled
def double(x):
    return 2 * x

print(double(21), sum(double.stats.cache_hits.values()))
"""


def test_nan_and_infinity_keep_their_meaning():
    @compiled
    def count_missing(values):
        return sum([1 for value in values if np.isnan(value / value)])

    assert count_missing(np.array([1.0, np.nan, np.inf, 0.0, -2.0])) == 3


def run_installed(folder, cache_home):
    """Run a module beside which nothing can be cached, not even by root."""
    if not (folder / "loops.py").exists():
        (folder / "loops.py").write_text(MODULE)
        (folder / "__pycache__").write_text("a file, so that the folder cannot be made")
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    environment["XDG_CACHE_HOME"] = str(cache_home)
    command = [sys.executable, folder / "loops.py"]
    return subprocess.check_output(command, env=environment, text=True, timeout=600).split()


def test_a_read_only_install_caches_in_the_users_folder(tmp_path):
    runs = [run_installed(tmp_path, tmp_path / "cache") for _ in range(2)]
    assert runs == [["42", "0"], ["42", "1"]]


def test_a_change_in_a_neighbour_is_compiled_in(tmp_path):
    (tmp_path / "loops.py").write_text(
        "from factor import FACTOR" + MODULE.replace("2 * x", "FACTOR * x")
    )
    for factor in (2, 10):
        (tmp_path / "factor.py").write_text(f"FACTOR = {factor}")
        assert run_installed(tmp_path, tmp_path / "cache") == [str(21 * factor), "0"]


def test_compiles_even_with_nowhere_to_cache(tmp_path):
    assert run_installed(tmp_path, tmp_path / "loops.py" / "cache") == ["42", "0"]


def test_the_run_that_compiles_gives_the_scores_of_later_runs(tmp_path):
    files = Path(__file__).parent / "fixtures" / "format_1"
    verify = [sys.executable, "-m", "lvs_ros.cli", "verify", files / "tables"]
    verify += ["--model", files / "model.lvs", "--out"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for run in ("cold.csv", "warm.csv"):
        subprocess.run([*verify, tmp_path / run], env=environment, check=True, timeout=600)
    assert (tmp_path / "cold.csv").read_bytes() == (tmp_path / "warm.csv").read_bytes()


@given(st.floats(0, 50) | st.floats(50, allow_nan=False))
def test_decay_is_the_exponential(x):
    assert decay(x) == pytest.approx(np.exp(-x), rel=1e-7, abs=1e-27)
