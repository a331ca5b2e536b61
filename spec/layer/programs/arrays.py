import hashlib

import numpy
import pyopencl
import pyopencl.array

queue = pyopencl.CommandQueue(pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1]))
x = pyopencl.array.to_device(queue, numpy.arange(1 << 16, dtype="float32") % 7)
print(hashlib.md5((2 * x + x * x).get()).hexdigest())
