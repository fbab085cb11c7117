"""The errors that users are meant to read."""


class InputError(ValueError):
    """Something that the user supplied is wrong. The message names the file, field and fix."""


class CannotTrain(InputError):
    """The recording lacks what a detector needs. The message says what."""
