"""The model file: a zip of plain arrays and one JSON header. Nothing in it is ever run."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lvs_ros.detectors import Parameters
from lvs_ros.errors import InputError
from lvs_ros.outputs import replacing
from lvs_ros.site import Site

FORMAT_VERSION = 1
MAX_BYTES = 2**30
"""The most that a model may unpack to."""
MAX_RSU_MOVE_M = 1.0


@dataclass(frozen=True)
class Model:
    """What `train` learned: the site, each detector's parameters, and notes for the operator."""

    site: Site
    parameters: Mapping[str, Parameters]
    notes: tuple[str, ...] = ()

    def save(self, path: str | Path) -> None:
        header = {
            "format_version": FORMAT_VERSION,
            "site": self.site.model_dump(mode="json"),
            "notes": self.notes,
        }
        with (
            replacing(Path(path)) as draft,
            zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            archive.writestr("model.json", json.dumps(header, indent=1))
            for detector, arrays in self.parameters.items():
                for name, array in arrays.items():
                    with archive.open(f"{detector}/{name}.npy", "w") as member:
                        np.save(member, array, allow_pickle=False)

    @classmethod
    def load(cls, path: str | Path) -> "Model":
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise InputError(f"{path} unpacks to more than {MAX_BYTES >> 20} MiB.")
                header = json.loads(archive.read("model.json"))
                if header["format_version"] != FORMAT_VERSION:
                    raise InputError(
                        f"{path} has model format {header['format_version']!r}, and this release "
                        f"reads format {FORMAT_VERSION}. Upgrade lvs_ros."
                    )
                parameters: dict[str, dict[str, np.ndarray]] = {}
                for member in archive.namelist():
                    if member.endswith(".npy"):
                        detector, name = member.removesuffix(".npy").split("/")
                        array = np.lib.format.read_array(archive.open(member), allow_pickle=False)
                        parameters.setdefault(detector, {})[name] = array
            return cls(Site.model_validate(header["site"]), parameters, tuple(header["notes"]))
        except (InputError, FileNotFoundError, PermissionError):
            raise
        except Exception as error:  # zipfile, zlib, json and numpy each have several of their own
            raise InputError(
                f"{path} is not a whole lvs_ros model ({error}). Make one with `lvs train`."
            ) from error

    def adapted_to(self, site: Site) -> Site:
        """The site to run with: the model's geometry under `site`'s operating settings.

        Raises:
            InputError: The model was trained for another site, window or r.
        """
        retrain = "Train a model for this site with `lvs train`."
        for key in ("window_s", "min_spoof_distance_m"):
            if getattr(site, key) != getattr(self.site, key):
                raise InputError(
                    f"The site has {key}: {getattr(site, key):g}, but the model was trained "
                    f"with {getattr(self.site, key):g}. {retrain}"
                )
        frame = self.site.frame()
        trained = dict(zip(self.site.rsu_ids, self.site.rsu_positions_m(), strict=True))
        for rsu in site.rsus:
            if rsu.id not in trained:
                raise InputError(f"The model was trained without RSU {rsu.id!r}. {retrain}")
            place = np.append(frame.to_local(rsu.latitude, rsu.longitude), rsu.height_m)
            if (moved_m := np.linalg.norm(place - trained[rsu.id])) > MAX_RSU_MOVE_M:
                raise InputError(
                    f"RSU {rsu.id!r} is {moved_m:.0f} m from where the model learned it. {retrain}"
                )
        return site.model_copy(update={"origin": self.site.origin, "rsus": self.site.rsus})
