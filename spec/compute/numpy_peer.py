"""Writes, for each type named, two inputs and what NumPy makes of them, and prints their reductions as JSON."""

import json
import re
import sys

import numpy as np

DTYPES = dict(zip("char uchar short ushort int uint long ulong half float double".split(), "bBhHiIqQefd"))

folder, *names = sys.argv[1:]
random = np.random.default_rng(1)
answers = {}
for name in names:
    scalar, width = re.fullmatch(r"(\D+)(\d*)", name).groups()
    dtype, shape = np.dtype(DTYPES[scalar]), (2111, int(width or 1))
    if dtype.kind == "f":
        x, y = (random.normal(size=shape).astype(dtype) for _ in range(2))
        wide = np.promote_types(dtype, np.float32)
        result = (x.astype(wide) * y + x).astype(dtype)
        sums = x.astype(np.longdouble).sum(axis=0).astype(float).tolist()
    else:
        limits = np.iinfo(dtype)
        low, high = max(limits.min, -(2**40)), min(limits.max, 2**40)
        x = random.integers(low, high, shape, dtype, endpoint=True)
        y = random.integers(0, 2, shape, dtype)
        result = x * y ^ y
        sums = x.astype(object).sum(axis=0).tolist()
    for label, values in dict(x=x, y=y, result=result).items():
        np.pad(values, ((0, 0), (0, int(width == "3")))).tofile(f"{folder}/{name}.{label}")
    answers[name] = dict(sum=sums, min=x.min(axis=0).tolist(), max=x.max(axis=0).tolist(), real=dtype.kind == "f")
print(json.dumps(answers))
