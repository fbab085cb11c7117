import numpy as np
import pandas as pd
import pytest

from lvs_ros.errors import InputError
from lvs_ros.evaluation.on_road import on_road_benchmark
from lvs_ros.evaluation.sweep import sweep
from lvs_ros.simulation import load_scenario, simulate


def test_one_core_several_and_a_cluster_give_identical_results(monkeypatch):
    distributed = pytest.importorskip("distributed")
    honest = simulate(load_scenario("crossing").changed(duration_s=240, site={"window_s": 1}))
    jobs = [(honest, 50, ["lrt"], seed, [0]) for seed in range(3)]
    done = []
    alone = sweep(on_road_benchmark, jobs, 1, progress=lambda stage, share: done.append(share))
    assert done == pytest.approx([0, 1 / 3, 2 / 3, 1])
    assert not alone[0].equals(alone[1])
    assert all(map(pd.DataFrame.equals, alone, sweep(on_road_benchmark, jobs, 2)))

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    monkeypatch.setattr("lvs_ros.evaluation.sweep.CONNECT_S", 300)
    # With a memory limit, these workers would pause for whatever earlier tests left in the process.
    with distributed.LocalCluster(
        n_workers=2, processes=False, protocol="tcp://", memory_limit=0, **local
    ) as cluster:
        address = cluster.scheduler_address
        assert all(map(pd.DataFrame.equals, alone, sweep(on_road_benchmark, jobs, cluster=address)))
        with pytest.raises(InputError, match="apart"):
            sweep(on_road_benchmark, [(honest, 5000, ["lrt"], 0, [0])], cluster=address)


def test_no_jobs_give_no_results():
    assert sweep(np.sqrt, []) == []
