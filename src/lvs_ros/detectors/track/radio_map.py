"""The radio map: what each RSU hears from each place, and how well that is known.

The mean is path loss plus a Gaussian process on what remains. The process has a short and a long
exponential scale, fitted by marginal likelihood, and is solved on the route thinned to bins.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, ndimage, optimize
from scipy.fft import irfft2, next_fast_len, rfft2
from scipy.spatial.distance import cdist

from lvs_ros.detectors.track.path_loss import fit_path_loss, path_loss_dbm
from lvs_ros.engine.observations import Flags, Floats, Ints

GPS_ERROR_M = 2.0
"""Of an honest claim, on each axis."""
_MAX_BINS = 1200
_MAX_CELLS = 320  # along the longer side
_LONG_SCALE = 6  # as a multiple of the short one


class RadioMap(NamedTuple):
    """Rasters are indexed [east, north]. Beyond them, path loss carries on from the edge."""

    grid: Floats
    """East and north of the first cell's corner, and the side of a cell, in metres."""
    path_loss: Floats
    """(R, 6) From `fit_path_loss`."""
    mean_dbm: np.ndarray
    """(E, N, R)"""
    ignorance: np.ndarray
    """(E, N) From 0 on well-travelled ground to 1 where training never came near."""
    route_distance_m: np.ndarray
    """(E, N) To the nearest ground that training traffic crossed."""

    def cells(self, position_m: Floats) -> tuple[Ints, Ints]:
        """The raster index of each position, clipped to the edge."""
        last = np.array(self.ignorance.shape) - 1
        east, north = np.clip((position_m - self.grid[:2]) / self.grid[2], 0, last).astype(int).T
        return east, north


class Kernel(NamedTuple):
    length_m: float
    short_db2: float
    long_db2: float
    white_db2: float

    def covariance(self, distance_m: np.ndarray) -> np.ndarray:
        slow = np.exp(distance_m / (-_LONG_SCALE * self.length_m))
        return self.short_db2 * (slow * slow * slow) ** 2 + self.long_db2 * slow


class Survey:
    """Training looks, from which maps of all or part of them are made on one grid."""

    def __init__(
        self, position_m: Floats, rss_dbm: Floats, track: Ints, rsus_m: Floats, margin_m: float
    ) -> None:
        self._position, self._rss, self._rsus = position_m, rss_dbm, rsus_m
        # A few wild fixes must not stretch the grid.
        low, high = np.quantile(position_m, [0.002, 0.998], axis=0, method="nearest")
        margin_m = max(margin_m, 0.1 * np.max(high - low))
        self._cell_m = max(float(np.max(high - low) + 2 * margin_m) / _MAX_CELLS, 1.0)
        self._corner = low - margin_m
        self._shape = tuple(np.ceil((high - low + 2 * margin_m) / self._cell_m).astype(int))
        self._cell = np.floor((position_m - self._corner) / self._cell_m).astype(np.int64)
        self._inside = np.all((self._cell >= 0) & (self._cell < self._shape), axis=1)
        cells, cell = np.unique(self._cell @ [2**32, 1], return_index=True)
        side = 1
        while len(np.unique(self._cell[cell][self._inside[cell]] // side, axis=0)) > _MAX_BINS:
            side += 1
        _, self._bin = np.unique(self._cell // side @ [2**32, 1], return_inverse=True)
        # A vehicle that waits in one place repeats itself, so a long visit counts for less.
        visits = track * len(cells) + self._bin
        _, visit, length = np.unique(visits, return_inverse=True, return_counts=True)
        self._weight: np.ndarray = length[visit] ** -0.5
        self.kernel = self._fit_kernel(side * self._cell_m)
        self._padded = [next_fast_len(2 * size) for size in self._shape]
        lags = (np.fft.fftfreq(size, 1 / size) * self._cell_m for size in self._padded)
        self._lag_m = np.hypot(*np.ix_(*lags)).astype(np.float32)

    def radio_map(self, use: Flags) -> RadioMap:
        """The map learned from the looks where `use` is true."""
        use = use & self._inside
        path_loss, cells, weight, residual = self._binned(use)
        centres = self._corner + self._cell_m * (np.indices(self._shape).reshape(2, -1).T + 0.5)
        mean = path_loss_dbm(path_loss.astype(np.float32), centres.astype(np.float32))
        mean = mean.reshape(*self._shape, -1)

        covariance = self.kernel.covariance(cdist(cells, cells) * self._cell_m).astype(np.float32)
        spectrum = rfft2(self.kernel.covariance(self._lag_m))
        for rsu in np.flatnonzero(weight.any(axis=0)):
            heard = weight[:, rsu] > 0
            system = covariance[heard][:, heard]
            system[np.diag_indices_from(system)] += (
                self.kernel.white_db2 / weight[heard, rsu] + 0.01
            )
            factor = linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
            strength = linalg.cho_solve(factor, residual[heard, rsu].astype(np.float32))
            mean[..., rsu] += self._spread(cells[heard], strength, spectrum)

        route_distance = ndimage.distance_transform_edt(~self._travelled(use)) * self._cell_m
        rasters = (mean, self._ignorance(cells, weight, route_distance), route_distance)
        coarse = (np.round(raster * 32) / 32 for raster in rasters)  # so that the file packs well
        grid = np.append(self._corner, self._cell_m)
        return RadioMap(grid, path_loss, *(np.ascontiguousarray(r, np.float32) for r in coarse))

    def _travelled(self, use: Flags) -> Flags:
        """The cells that traffic crossed. The thin fringe of a busy lane is only GPS error."""
        visits = np.zeros(self._shape)
        np.add.at(visits, tuple(self._cell[use].T), self._weight[use])
        blur = GPS_ERROR_M / self._cell_m
        density = ndimage.gaussian_filter(visits, blur / 2)
        nearby = ndimage.maximum_filter(density, 1 + 2 * int(2 * blur))
        return np.asarray((visits > 0) & (density > nearby / 2))

    def _ignorance(self, cells: Ints, weight: Floats, route_distance_m: Floats) -> Floats:
        """Stands in for the posterior variance, which would cost a thousand times more.

        Each scale is known as far as there is data within its reach, and some of it close by.
        """
        length_m, short, long, _ = self.kernel
        visits, known = np.minimum(weight.max(axis=1), 3), np.zeros(self._shape)
        for variance, reach_m in ((short, length_m), (long, _LONG_SCALE * length_m)):
            data = self._spread(cells, visits, rfft2(np.exp(-2 * self._lag_m / reach_m))).clip(0)
            known += variance * data / (1 + data) * np.exp(-3 * route_distance_m / reach_m)
        return 1 - known / (short + long)

    def _spread(self, cells: Ints, strength: Floats, spectrum: np.ndarray) -> np.ndarray:
        """A raster of point sources convolved with a kernel."""
        source = np.zeros(self._shape, np.float32)
        np.add.at(source, tuple(cells.T), strength)
        spread = irfft2(rfft2(source, self._padded) * spectrum, self._padded)
        return spread[: self._shape[0], : self._shape[1]]

    def _binned(self, use: Flags) -> tuple[Floats, Ints, np.ndarray, Floats]:
        """Path loss; and per bin its cell, and each RSU's weight and mean residual."""
        position, rss, weight = self._position[use], self._rss[use], self._weight[use]
        path_loss = np.array(
            [fit_path_loss(position, rss[:, r], weight, rsu) for r, rsu in enumerate(self._rsus)]
        )
        _, member = np.unique(self._bin[use], return_inverse=True)
        cells = np.column_stack([np.bincount(member, axis) for axis in self._cell[use].T])
        cells = np.rint(cells / np.bincount(member)[:, None]).astype(np.int64)
        residual = np.clip(rss - path_loss_dbm(path_loss, position), -30, 30).T
        weights = np.column_stack([np.bincount(member, weight * np.isfinite(e)) for e in residual])
        totals = np.column_stack([np.bincount(member, weight * np.nan_to_num(e)) for e in residual])
        return path_loss, cells, weights, totals / np.maximum(weights, 1e-9)

    def _fit_kernel(self, bin_m: float) -> Kernel:
        _, cells, weight, residual = self._binned(self._inside)
        # One compact patch, and the RSUs that were heard over most of it, share a factorisation.
        patch = np.argsort(np.linalg.norm(cells - np.median(cells, axis=0), axis=1))[:400]
        coverage = np.mean(weight[patch] > 0, axis=0)
        rsus = coverage >= 0.9 * coverage.max()
        residual, weight = residual[patch][:, rsus], weight[patch][:, rsus].mean(axis=1).clip(0.01)
        distance_m = cdist(cells[patch], cells[patch]) * self._cell_m
        prior = np.log([np.clip(3 * bin_m, 10, 100), 8, 8, 10])

        def cost(logs: Floats) -> float:
            kernel = Kernel(*np.exp(logs))
            system = kernel.covariance(distance_m) + np.diag(kernel.white_db2 / weight)
            factor = linalg.cholesky(system, lower=True, check_finite=False)
            whitened = linalg.solve_triangular(factor, residual, lower=True, check_finite=False)
            misfit = np.sum(whitened**2) / 2 + rsus.sum() * np.log(np.diag(factor)).sum()
            return float(misfit + np.sum((logs - prior) ** 2) / 2)

        bounds = [(np.log(bin_m), np.log(50 * bin_m)), *[(-2, 6)] * 3]
        best = optimize.minimize(cost, prior, bounds=bounds, options={"maxfun": 60})
        return Kernel(*np.exp(best.x).tolist())
