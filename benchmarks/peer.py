"""Runs in the peers' environment: peer.py WORK PATH [COUNT]. Prints the seconds that the work alone took."""

import sys
import time
from collections.abc import Callable
from typing import Any


def _mlflow(folder: str) -> tuple[Any, str]:
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    return client, client.create_run(client.create_experiment("benchmark", f"{folder}/artifacts")).info.run_id


def log_batch(folder: str, count: str) -> Callable[[], object]:
    from mlflow.entities import Metric

    client, run = _mlflow(folder)
    metrics = [Metric("loss", 1 / (step + 1), 1_700_000_000_000 + step, step) for step in range(int(count))]
    return lambda: [
        client.log_batch(run, metrics[at : at + 1000]) for at in range(0, len(metrics), 1000)
    ]  # its largest


def log_metric(folder: str, count: str) -> Callable[[], object]:
    client, run = _mlflow(folder)
    client.log_metric(run, "loss", 1.0)
    return lambda: [client.log_metric(run, "loss", 1 / (step + 1), step=step) for step in range(int(count))]


def model_signing(folder: str) -> Callable[[], object]:
    from model_signing import hashing

    return lambda: hashing.hash(folder)


if __name__ == "__main__":
    work = globals()[sys.argv[1]](*sys.argv[2:])
    began = time.perf_counter()
    work()
    print(time.perf_counter() - began)
