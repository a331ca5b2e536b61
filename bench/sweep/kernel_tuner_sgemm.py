"""Kernel Tuner's side of speed.lua: the configurations that lucl tried, verified, with Kernel Tuner's defaults."""

import json
import sys
import time
import warnings
from importlib.metadata import version
from pathlib import Path

import kernel_tuner
import numpy as np
import pyopencl

task = json.loads(Path(sys.argv[1]).read_text())
folder, n = Path(task["folder"]), task["size"]
points = json.loads((folder / "lucl.json").read_text())["points"]
a, b, product = (np.fromfile(folder / name, dtype=np.float32) for name in ("a", "b", "product"))
platform, device = next(
    (i, j)
    for i, candidate in enumerate(pyopencl.get_platforms())
    for j, member in enumerate(candidate.get_devices())
    if member.name == task["device"]
)
items = [p["TILE_M"] // p["WORK_M"] * (p["TILE_N"] // p["WORK_N"]) for p in points]


def parameter(name):
    return lambda configuration: points[configuration["point"] // 10000][name]


# One parameter numbers the points, with their work-group size in its last digits,
# so that no time goes into building a space.
warnings.simplefilter("ignore")
began = time.perf_counter()
results, _ = kernel_tuner.tune_kernel(
    "sgemm",
    Path(task["file"]).read_text(),
    (n, n),
    [np.zeros_like(a), a, b, np.int32(n), np.int32(n)],
    {"point": [10000 * i + size for i, size in enumerate(items)], "block_size_x": sorted(set(items))},
    restrictions=["point % 10000 == block_size_x"],
    defines={name: parameter(name) for name in points[0] if name != "n"},
    grid_div_x=parameter("TILE_N"),
    grid_div_y=parameter("TILE_M"),
    answer=[product, None, None, None, None],
    atol=task["atol"],
    lang="OpenCL",
    platform=platform,
    device=device,
    quiet=True,
)
seconds = time.perf_counter() - began

assert len(results) == len(points)
times = [result["time"] / 1000 for result in results if isinstance(result.get("time"), float)]
outcome = {
    "seconds": seconds,
    "ok": len(times),
    "best": min(times),
    "building": sum(result["compile_time"] for result in results) / 1000,
    "version": version("kernel_tuner"),
}
(folder / "peer.json").write_text(json.dumps(outcome))
