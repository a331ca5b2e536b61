"""The calls of calls.lua with PyOpenCL's arrays and PyTorch. Each ends with its result on the host, or the queue idle."""

import importlib.util
import json
import statistics
import sys
import time

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pyopencl.algorithm
import pyopencl.scan
import pyopencl.tools

count, repeats, kind = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
hosts = [np.random.default_rng(seed).random(count, np.float32) for seed in (1, 2)]
host_keys = np.random.default_rng(3).integers(-(2**31), 2**31, count, np.int32)


def median_of(call, repeats=repeats):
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
    # Its scan and sort are built once, and it allocates from a pool, which is the fastest way to use it.
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))
    pooled, keys, indices = (cla.to_device(queue, host, pool) for host in (hosts[0], host_keys, np.arange(count, dtype=np.int32)))
    scan = pyopencl.scan.InclusiveScanKernel(queue.context, np.float32, "a + b", "0")
    sort, sort_pairs = (
        pyopencl.algorithm.RadixSort(queue.context, ", ".join(f"int *{name}" for name in names), "(uint)k[i] ^ 0x80000000u", names)
        for names in (["k"], ["k", "v"])
    )
    few = min(repeats, 5) if count > 1 << 16 else repeats
    return {
        "scan": median_of(lambda: (scan(pooled, cla.empty_like(pooled), allocator=pool), queue.finish())),
        "select": median_of(lambda: pyopencl.algorithm.copy_if(pooled, "ary[i] > 0.5f")[1].get()),
        "sort": median_of(lambda: (sort(keys, allocator=pool), queue.finish()), few),
        "sort with values": median_of(lambda: (sort_pairs(keys, indices, allocator=pool), queue.finish()), few),
        "sum": median_of(lambda: cla.sum(x).get()),
        "2*x + y*y": median_of(lambda: (2 * x + y * y).finish()),
        "allclose": median_of(lambda: (abs(x - same) <= 1e-6 + 1e-5 * abs(same)).all().get()),
    }


def with_torch():
    import torch

    x, y, same = (torch.from_numpy(host).cuda() for host in (*hosts, hosts[0]))
    keys = torch.from_numpy(host_keys).cuda()
    return {
        "argmin": median_of(lambda: x.argmin().item()),
        "scan": median_of(lambda: (x.cumsum(0), torch.cuda.synchronize())),
        "select": median_of(lambda: (x[x > 0.5], torch.cuda.synchronize())),
        "histogram": median_of(lambda: (x.histc(256, 0, 1), torch.cuda.synchronize())),
        "sort with values": median_of(lambda: (keys.sort(stable=True), torch.cuda.synchronize())),
        "sum": median_of(lambda: x.sum().item()),
        "2*x + y*y": median_of(lambda: (2 * x + y * y, torch.cuda.synchronize())),
        "allclose": median_of(lambda: torch.allclose(x, same, 1e-5, 1e-6)),
    }


results = {"pyopencl": with_pyopencl()}
if kind == "gpu" and importlib.util.find_spec("torch"):
    results["torch"] = with_torch()
print(json.dumps(results))
