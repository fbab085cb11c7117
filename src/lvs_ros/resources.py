"""Where `msg/`, `config/` and `launch/` are, however the package was installed."""

from pathlib import Path


def share_folder() -> Path:
    """The checkout when running from source, and `share/lvs_ros` of the install otherwise."""
    module = Path(__file__).resolve()
    for folder in (module.parents[2], *(prefix / "share" / "lvs_ros" for prefix in module.parents)):
        if (folder / "package.xml").is_file():
            return folder
    raise FileNotFoundError(f"share/lvs_ros is missing above {module.parent}. Reinstall lvs_ros.")
