"""Arguments that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

from lvs_ros.outputs import whole_recording

RecordingPath = Annotated[
    Path,
    typer.Argument(
        help="A rosbag2 (folder or bare file) or a folder of tables.",
        exists=True,
        callback=whole_recording,
    ),
]
ModelPath = Annotated[
    Path, typer.Option(help="A model from `lvs train`.", exists=True, dir_okay=False)
]
SitePath = Annotated[
    Path | None,
    typer.Option(help="A site file, in place of the recording's own.", exists=True, dir_okay=False),
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.", min=0)]
Workers = Annotated[int | None, typer.Option(help="Processes; else one per core.", min=1)]
Cluster = Annotated[str | None, typer.Option(help="A Dask scheduler's address.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing recording.")]


def _ros_namespace(name: str) -> str:
    name = "/" + name.strip("/")
    if not re.fullmatch(r"/|(/[A-Za-z_]\w*)+", name, re.ASCII):
        raise typer.BadParameter("use letters, digits and _, with no digit first: /site_a")
    return name


Namespace = Annotated[str, typer.Option(help="The site's ROS namespace.", callback=_ros_namespace)]
