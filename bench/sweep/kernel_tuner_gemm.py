"""Kernel Tuner's side of speed.lua and search.lua: given points, or a search of the space, verified, at its defaults."""

import json
import random
import sys
import time
import warnings
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path

import kernel_tuner
import numpy as np
import pyopencl

task = json.loads(Path(sys.argv[1]).read_text())
a, b, product = (np.load(f"{task['folder']}/{name}.npy") for name in ("a", "b", "product"))
size = round(a.size**0.5)
source = Path(task["file"])
platform, device = next(
    (i, j)
    for i, candidate in enumerate(pyopencl.get_platforms())
    for j, member in enumerate(candidate.get_devices())
    if member.name == task["device"]
)


def given_points(points):
    """One parameter numbers the points, with their work-group in its last digits, so no time goes into a space."""

    def parameter(name):
        return lambda configuration: points[configuration["point"] // 10000][name]

    return {
        "tune_params": {
            "point": [10000 * i + 100 * p["ITEMS_M"] + p["ITEMS_N"] for i, p in enumerate(points)],
            "ITEMS_M": task["params"]["ITEMS_M"],
            "ITEMS_N": task["params"]["ITEMS_N"],
        },
        "restrictions": ["point % 10000 == 100 * ITEMS_M + ITEMS_N"],
        "defines": {name: parameter(name) for name in points[0]},
        "grid_div_x": parameter("TILE_M"),
        "grid_div_y": parameter("TILE_N"),
    }


def search():
    random.seed(task["seed"])
    np.random.seed(task["seed"])
    return {
        "tune_params": dict(sorted(task["params"].items())),
        "restrictions": task["rules"],
        "grid_div_x": ["TILE_M"],
        "grid_div_y": ["TILE_N"],
        "strategy": task["strategy"],
        "strategy_options": {"max_fevals": task["count"], "time_limit": task["limit"]},
    }


warnings.simplefilter("ignore")
began = time.monotonic()
results, _ = kernel_tuner.tune_kernel(
    "gemm",
    source.read_text(),
    (size, size),
    [np.int32(size), np.int32(size), np.int32(size), np.float32(1), np.float32(0), a, b, np.zeros_like(a)],
    block_size_names=["ITEMS_M", "ITEMS_N"],
    compiler_options=["-I", str(source.parent)],
    answer=[None] * 7 + [product],
    atol=task["atol"],
    lang="OpenCL",
    platform=platform,
    device=device,
    quiet=True,
    **(given_points(task["points"]) if "points" in task else search()),
)
ended, ended_at = time.monotonic(), datetime.now(timezone.utc)

rows = [
    {
        "params": {name: int(result[name]) for name in task["params"] if name in result},
        "median": result["time"] / 1000 if isinstance(result.get("time"), float) else None,
        "at": ended - task["began"] - (ended_at - datetime.fromisoformat(result["timestamp"])).total_seconds(),
        "build": result["compile_time"] / 1000,
    }
    for result in results
]
rows.sort(key=lambda row: row["at"])
print(json.dumps({"rows": rows, "call": ended - began, "imports": began - task["began"], "version": version("kernel_tuner")}))
