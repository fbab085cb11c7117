"""WGS 84 to local east-north metres and back."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyproj import Proj


class LocalFrame:
    """The `lvs_site` frame: metres east and north of an origin.

    The projection is azimuthal equidistant. Over a site it equals the tangent plane to a
    millimetre, and unlike that plane or UTM it has no seam and holds a claim from anywhere.
    """

    def __init__(self, latitude: float, longitude: float) -> None:
        self._projection = Proj(proj="aeqd", lat_0=latitude, lon_0=longitude, ellps="WGS84")

    def to_local(self, latitude: ArrayLike, longitude: ArrayLike) -> NDArray[np.float64]:
        """Positions of shape (..., 2). NaN stays NaN."""
        east, north = self._projection(_floats(longitude), _floats(latitude))
        return np.stack([east, north], axis=-1).reshape(*np.shape(latitude), 2)

    def to_geodetic(self, position_m: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Latitudes and longitudes in degrees of positions of shape (..., 2)."""
        position = np.asarray(position_m, dtype=float)
        longitude, latitude = self._projection(
            _floats(position[..., 0]), _floats(position[..., 1]), inverse=True
        )
        shape = position.shape[:-1]
        return np.reshape(latitude, shape), np.reshape(longitude, shape)


def _floats(values: ArrayLike) -> NDArray[np.float64] | list[float]:
    flat = np.array(values, dtype=float).ravel()
    # pyproj would take a one-element array for a scalar, which numpy deprecates.
    return flat if flat.size != 1 else [float(flat[0])]


def distances_m(places: ArrayLike, others: ArrayLike) -> NDArray[np.float64]:
    """Rough distances, on a sphere, between (N, 2) and (M, 2) latitudes and longitudes: (N, M)."""

    def directions(degrees: ArrayLike) -> NDArray[np.float64]:
        latitude, longitude = np.radians(degrees).T
        ring = np.cos(latitude)
        return np.array([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])

    return 6_371_000 * np.arccos(np.clip(directions(places).T @ directions(others), -1, 1))
