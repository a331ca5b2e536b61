"""The PyOpenCL and numpy side of bench/core/run.lua: peer.py DEVICE_NAME."""

import statistics
import sys
import time

import numpy as np
import pyopencl as cl

LAUNCHES, REPEATS, ITEMS, ELEMENTS, BYTES = 2000, 9, 256, 1_000_000, 256 << 20
SOURCE = """kernel void scale(global float *y, global const float *x, float a, int n) {
  int i = get_global_id(0); if (i < n) y[i] = a * x[i]; }"""


def measure(name, action, count=1):
    action()
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - start)
        del result
    print(name, statistics.median(times) / count)


device = next(d for p in cl.get_platforms() for d in p.get_devices() if sys.argv[1] in d.name)
context = cl.Context([device])
queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
kernel = cl.Program(context, SOURCE).build().scale
kernel.set_scalar_arg_dtypes([None, None, np.float32, np.int32])
small = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(ITEMS, np.float32)) for _ in range(2)]


def launch():
    for i in range(1, LAUNCHES + 1):
        kernel(queue, (ITEMS,), None, small[i % 2], small[1 - i % 2], i, i)
    queue.finish()


def round_trip():
    for _ in range(LAUNCHES // 4):
        kernel(queue, (ITEMS,), None, small[0], small[1], 1, 1).wait()


measure("run", launch, LAUNCHES)
measure("wait", round_trip, LAUNCHES // 4)

values = [i + 0.5 for i in range(ELEMENTS)]
array = np.array(values, np.float32)
measure("from_table", lambda: np.array(values, np.float32), ELEMENTS)
del values
measure("to_table", array.tolist, ELEMENTS)

large, host = cl.Buffer(context, cl.mem_flags.READ_WRITE, BYTES), np.ones(BYTES, np.uint8)
measure("upload", lambda: cl.enqueue_copy(queue, large, host))
measure("download", lambda: cl.enqueue_copy(queue, host, large))
