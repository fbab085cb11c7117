"""The Python interface: the steps of the `lvs` command as functions."""

from lvs_ros.engine.engine import Engine
from lvs_ros.engine.model import Model
from lvs_ros.engine.training import train_model
from lvs_ros.engine.verdicts import Verdicts
from lvs_ros.errors import InputError
from lvs_ros.progress import Progress, silent
from lvs_ros.recordings.files import read_recording, write_recording
from lvs_ros.recordings.recording import Recording
from lvs_ros.site import Site, load_site

__all__ = [
    "Engine",
    "InputError",
    "Model",
    "Recording",
    "Site",
    "Verdicts",
    "load_site",
    "read_recording",
    "train",
    "verify",
    "write_recording",
]


def train(honest: Recording, seed: int = 0, progress: Progress = silent) -> Model:
    """Learn every detector from honest traffic."""
    return train_model(honest.site, honest.claims, honest.rss, seed, progress=progress)


def verify(recording: Recording, model: Model, seed: int = 0) -> Verdicts:
    """Judge every claim in a recording."""
    parts = list(Engine(recording.site, model, seed).run(recording.stream()))
    if not parts:
        raise InputError("The recording holds no usable claim or RSS reading.")
    return Verdicts.join(parts)
