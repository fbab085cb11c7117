"""Runs wherever ROS's launch packages are installed. PyPI does not have them."""

import runpy

import pytest

from lvs_ros.resources import share_folder


@pytest.mark.parametrize(
    "file", sorted((share_folder() / "launch").glob("*.launch.py")), ids=lambda file: file.name
)
def test_each_launch_file_loads_and_describes_its_arguments(file):
    pytest.importorskip("launch_ros")
    description = runpy.run_path(str(file))["generate_launch_description"]()
    arguments = description.get_launch_arguments()
    assert arguments
    assert not [a.name for a in arguments if a.description == "no description given"]
