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
import pyopencl.elementwise
import pyopencl.reduction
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


def argmin_of(x):
    """PyOpenCL has no argmin, so this reduces pairs of a value and its index."""
    pair = np.dtype([("value", np.float32), ("index", np.int32)])
    pair, declaration = pyopencl.tools.match_dtype_to_c_struct(x.queue.device, "pair", pair)
    pair = pyopencl.tools.get_or_register_dtype("pair", pair)
    kernel = pyopencl.reduction.ReductionKernel(
        x.context,
        pair,
        neutral="make_pair(INFINITY, INT_MAX)",
        reduce_expr="b.value < a.value || (b.value == a.value && b.index < a.index) ? b : a",
        map_expr="make_pair(x[i], i)",
        arguments="const float *x",
        preamble=declaration + "pair make_pair(float value, int index) { pair p = {value, index}; return p; }",
    )
    assert kernel(x).get()["index"] == hosts[0].argmin()
    return lambda: kernel(x).get()


def histogram_of(x):
    """Nor has it a histogram, so this is an elementwise kernel with atomics in global memory."""
    operation = "if (x[i] >= 0 && x[i] <= 1) atomic_inc(counts + min((int)(256 * x[i]), 255))"
    kernel = pyopencl.elementwise.ElementwiseKernel(x.context, "const float *x, int *counts", operation)

    def call():
        counts = cla.zeros(x.queue, 256, np.int32, allocator=x.allocator)
        kernel(x, counts).wait()
        return counts

    assert call().get().sum() == count
    return call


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
        "argmin": median_of(argmin_of(pooled)),
        "histogram": median_of(histogram_of(pooled), few),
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
