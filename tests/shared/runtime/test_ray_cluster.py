"""A Ray cluster on loopback with two workers, one of which is killed."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

import psutil
import pytest
from inhand.shared.commands.launch import execute
from support.host_process import run_script

BIN_DIRECTORY = Path(sys.executable).parent
POLL_INTERVAL_S = 0.01
LOOPBACK_ONLY_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "no-url",  # a head reports that statistics are off
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps it to loopback
}
HOST_STATE_SCRIPT = """
import json, sys
import ray
from inhand.shared.runtime.ray_cluster import map_on_cluster
from support.host_process import capture_host_state, list_state_changes

before = capture_host_state()
assert sorted(map_on_cluster(sys.argv[1], abs, [-1, -2])) == [1, 2]
print(json.dumps(list_state_changes(before)))
"""


class RayCluster(NamedTuple):
    address: str
    head: psutil.Popen
    environment: dict[str, str]


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def list_listening_addresses(head):
    connections = [entry for process in head.children(recursive=True) for entry in process.net_connections("tcp")]
    return [connection.laddr.ip for connection in connections if connection.status == "LISTEN"]


@pytest.fixture(scope="module")
def cluster():
    port = find_free_port()
    # Ray's socket paths must be short.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # Without this file a head queries the clouds' metadata addresses, even with statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        environment = os.environ | LOOPBACK_ONLY_ENVIRONMENT
        environment |= {"HOME": home, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token_hex()}
        command = [BIN_DIRECTORY / "ray", "start", "--block", "--node-ip-address=127.0.0.1", "--num-cpus=2"]
        command += ["--num-gpus=0", '--resources={"TPU": 0}', "--object-store-memory=80000000", "--disable-usage-stats"]
        command += ["--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={home}"]
        with psutil.Popen(command, env=environment | {"PYTHONUNBUFFERED": "1"}, stdout=subprocess.PIPE) as head:
            try:
                assert any(b"Ray runtime started" in line for line in head.stdout)
                assert all(address.endswith(("127.0.0.1", "::1")) for address in list_listening_addresses(head))
                yield RayCluster(f"127.0.0.1:{port}", head, environment)
            finally:
                for process in (*head.children(recursive=True), head):
                    with suppress(psutil.Error):
                        process.kill()


def read_dataset_files(directory):
    paths = [path for name in ("images", "labels", "annotations") for path in (directory / name).rglob("*.*")]
    return {path.relative_to(directory): path.read_bytes() for path in paths}


def synthesize_and_kill_worker(cluster, overrides, has_progress):
    """Run `inhand synth` on `cluster` to completion, killing one busy worker as soon as `has_progress()` is true."""
    command = [BIN_DIRECTORY / "inhand", "synth", *overrides, f"cluster={cluster.address}"]
    with subprocess.Popen(command, env=cluster.environment) as process:
        busy_workers = []
        while not busy_workers and process.poll() is None:
            time.sleep(POLL_INTERVAL_S)
            with suppress(psutil.Error):
                children = cluster.head.children(recursive=True) if has_progress() else []
                busy_workers = [child for child in children if " ".join(child.cmdline()).startswith("ray::_")]
        for worker in [*busy_workers[0].children(recursive=True), busy_workers[0]]:
            worker.kill()
    assert process.returncode == 0


def test_cluster_dataset_equals_single_process_dataset(cluster, cut, tmp_path):
    overrides = [f"cutouts={cut.path}", "synth=geometric", "images=400", "size=[320,320]"]
    execute("synth", [*overrides, "workers=1", f"out={tmp_path / 'expected'}"])
    output = tmp_path / "cluster"
    synthesize_and_kill_worker(cluster, [*overrides, f"out={output}"], lambda: any(output.glob(".batches/t*.json")))
    assert len(read_dataset_files(output)) == 802
    assert read_dataset_files(output) == read_dataset_files(tmp_path / "expected")


def test_cluster_sweep_equals_single_process_jobs(cluster, discs, tmp_path):
    overrides = [f"cutouts={discs}", "images=300", "size=[200,200]"]
    output = tmp_path / "sweep"
    sweep_overrides = ["-m", *overrides, "seed=0,1,2", f"out={output}"]
    synthesize_and_kill_worker(cluster, sweep_overrides, lambda: any(output.glob("*/images/*/*.jpg")))
    for seed in range(3):
        execute("synth", [*overrides, f"seed={seed}", "workers=1", f"out={tmp_path / str(seed)}"])
        assert read_dataset_files(output / f"seed={seed}") == read_dataset_files(tmp_path / str(seed)) != {}


def test_wrong_token_is_reported_without_traceback(cluster, discs, tmp_path):
    overrides = [f"cutouts={discs}", f"cluster={cluster.address}", f"out={tmp_path / 'out'}"]
    command = [BIN_DIRECTORY / "inhand", "synth", *overrides]
    environment = cluster.environment | {"RAY_AUTH_TOKEN": "other"}
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert process.returncode == 1, process.stderr
    assert "Traceback" not in process.stderr
    assert "cannot be joined" in process.stderr


def test_map_on_cluster_leaves_host_state_unchanged(cluster):
    assert run_script(HOST_STATE_SCRIPT, cluster.address, environment=cluster.environment) == []
