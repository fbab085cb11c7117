"""The errors that users are meant to read."""


class InputError(ValueError):
    """Something that the user supplied is wrong. The message names the file, field and fix."""


class CannotTrain(InputError):
    """The recording lacks what a detector needs. The message says what."""


def how_to_install(error: ModuleNotFoundError) -> str:
    """The message for a library that this install does without."""
    name = error.name or ""
    if name.startswith(("rcl", "lvs_ros.")) or name.endswith("_msgs"):
        fix = 'Source your ROS 2 workspace or, without ROS, run `pip install ".[ros]"`'
    else:
        fix = "Run `pip install -r requirements.txt -r requirements-center.txt`"
    return f"This needs {name}, which is not installed. {fix} in a clone; see docs/install.md."
