import subprocess
import sys

import pytest

from lvs_ros import api
from lvs_ros.simulation import load_scenario, simulate


@pytest.mark.parametrize(
    ("absent", "command", "fix"),
    [("rclpy", "record", "ROS 2 workspace"), ("numba", "train", "requirements-center.txt")],
)
def test_a_command_names_the_extra_that_it_lacks(absent, command, fix, tmp_path):
    api.write_recording(simulate(load_scenario("demo")), tmp_path / "laps")
    program = f"import sys; sys.modules[{absent!r}] = None; import lvs_ros.cli.__main__"
    arguments = [command, *["laps"] * (command == "train"), "--out", "new"]
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert fix in done.stderr
    assert "Traceback" not in done.stderr
