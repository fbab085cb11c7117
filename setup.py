"""The pip route: runs CMakeLists.txt against the PyPI ROS wheels. colcon never runs this file."""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from setuptools import Distribution, Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

HERE = Path(__file__).resolve().parent
PACKAGE = ElementTree.parse(HERE / "package.xml")
NODES = ("rsu", "vehicle", "processing_center", "gnss_gate")
NOT_SHIPPED = ("*.c", "*.pyc", "*.egg-info/*", "site-packages/lvs_ros/__init__.py")
ROS_WHEELS = (
    "diagnostic-msgs",
    "rclpy",
    "rmw-fastrtps-cpp",
    "sensor-msgs",
    "visualization-msgs",
)


class BuildInterfaces(build_ext):
    """Build with rosidl and ship the result relative to the venv root, as the ROS wheels do."""

    def run(self):
        stage = Path(self.build_temp).resolve() / "stage"
        shutil.rmtree(stage, ignore_errors=True)
        if generator := importlib.util.find_spec("rosidl_generator_py"):
            # Under build isolation the ROS prefix is pip's temporary overlay, not sys.prefix.
            self.compile_messages(Path(generator.origin).parents[4], stage)
        else:
            for folder in ("msg", "config", "launch"):
                shutil.copytree(HERE / folder, stage / "share" / "lvs_ros" / folder)
            shutil.copy(HERE / "package.xml", stage / "share" / "lvs_ros")
        self.distribution.data_files[:] = [
            (str(file.parent.relative_to(stage)), [str(file)])
            for file in sorted(stage.rglob("*"))
            if file.is_file() and not any(map(file.match, NOT_SHIPPED))
        ]

    def compile_messages(self, ros, stage):
        env = dict(os.environ, AMENT_PREFIX_PATH=str(ros), CMAKE_PREFIX_PATH=str(ros))
        options = [
            "-DLVS_PIP_BUILD=ON",
            "-DCMAKE_BUILD_TYPE=Release",
            "-DBUILD_TESTING=OFF",
            f"-DPython3_EXECUTABLE={sys.executable}",
            f"-DCMAKE_INSTALL_PREFIX={stage}",
        ]
        with tempfile.TemporaryDirectory() as build:  # a kept cache would name a deleted overlay
            configure = ["cmake", "-S", HERE, "-B", build, "-G", "Ninja", "-Wno-dev", *options]
            subprocess.run(configure, env=env, check=True)
            subprocess.run(["cmake", "--build", build, "--target", "install"], env=env, check=True)

    def get_outputs(self):
        return []

    def get_output_mapping(self):
        return {}


class DistributionWithData(Distribution):
    def has_data(self):
        """setuptools' editable build asks has_data(), and skips data_files if it is missing."""
        return True


def requirements(name):
    return [line for line in (HERE / name).read_text().splitlines() if not line.startswith("#")]


setup(
    name="lvs_ros",
    version=PACKAGE.findtext("version"),
    description=PACKAGE.findtext("description"),
    license=PACKAGE.findtext("license"),
    python_requires=">=3.10",
    package_dir={"": "src"},
    packages=find_packages("src"),
    include_package_data=True,
    install_requires=requirements("requirements.txt"),
    extras_require={
        "ros": [f"ros-kilted-{name}" for name in ROS_WHEELS],
        "center": requirements("requirements-center.txt"),
        "cluster": ["distributed"],
        "dev": [
            "distributed",
            "hypothesis",
            "mypy",
            "pandas-stubs",
            "pytest",
            "pytest-xdist",
            "ruff",
            "selenium",
            "types-PyYAML",
        ],
        "benchmark": ["stonesoup", "torch-levenberg-marquardt"],
    },
    ext_modules=[Extension("lvs_ros._interfaces", sources=[])],  # forces a platform wheel
    distclass=DistributionWithData,
    cmdclass={"build_ext": BuildInterfaces},
    data_files=[("share/lvs_ros", [])],  # not empty, so that install_data runs; filled above
    entry_points={
        "console_scripts": [
            "lvs=lvs_ros.cli.main:main",
            *(f"lvs-{node.replace('_', '-')}=lvs_ros.nodes.{node}:main" for node in NODES),
        ]
    },
)
