"""The calls of speed.lua with PyOpenCL's arrays and PyTorch. Each ends with its result on the host, or the queue idle."""

import importlib.util
import json
import statistics
import sys
import time

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

count, repeats, kind = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
hosts = [np.random.default_rng(seed).random(count, np.float32) for seed in (1, 2)]


def median_of(call):
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def with_pyopencl():
    wanted = cl.device_type.CPU if kind == "cpu" else cl.device_type.GPU
    device = next(d for p in cl.get_platforms() for d in p.get_devices() if d.type & wanted)
    queue = cl.CommandQueue(cl.Context([device]))
    x, y, same = (cla.to_device(queue, host) for host in (*hosts, hosts[0]))
    return {
        "sum": median_of(lambda: cla.sum(x).get()),
        "2*x + y*y": median_of(lambda: (2 * x + y * y).finish()),
        "allclose": median_of(lambda: (abs(x - same) <= 1e-6 + 1e-5 * abs(same)).all().get()),
    }


def with_torch():
    import torch

    x, y, same = (torch.from_numpy(host).cuda() for host in (*hosts, hosts[0]))
    return {
        "sum": median_of(lambda: x.sum().item()),
        "2*x + y*y": median_of(lambda: (2 * x + y * y, torch.cuda.synchronize())),
        "allclose": median_of(lambda: torch.allclose(x, same, 1e-5, 1e-6)),
    }


results = {"pyopencl": with_pyopencl()}
if kind == "gpu" and importlib.util.find_spec("torch"):
    results["torch"] = with_torch()
print(json.dumps(results))
