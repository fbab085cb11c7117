"""Which release this is."""

from importlib import metadata


def version() -> str:
    """The installed version, or "unknown" for a source tree that is not installed."""
    try:
        return metadata.version("lvs_ros")
    except metadata.PackageNotFoundError:
        return "unknown"
