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

# NumPy computes in 8 and 16 bits where C promotes to int, so each of these has a wider operand.
NAMES = {np.dtype(code): name for name, code in DTYPES.items()}
answers["mixed"] = []
for text, x_type, y_type, y in [
    ("x * y", "float", None, 0.1),
    ("x * 0.1 + y", "float", None, 3),
    ("x * y", "uchar", None, 0.1),
    ("x / 255.0 - y", "uchar", None, 1),
    ("x / y", "int", None, 3.0),
    ("x - y", "uint", "long", [5, -5, 1 << 40]),
    ("x - y", "uchar", "int", [-1, 300, 7]),
    ("x * y", "int", "int", [1 << 30, -(1 << 30), 50000]),
    ("abs(x - y) - 100", "int", None, 90),
    ("x / y", "short", "float", [3, 7, 0.1]),
    ("x + y", "float", "double", [1e-9, 1e-9, 1e-9]),
]:
    x = [200, 3, 97]
    result = eval(text, dict(x=np.array(x, DTYPES[x_type]), y=np.array(y, DTYPES[y_type]) if y_type else y))
    answers["mixed"].append(
        dict(text=text, x=x, x_type=x_type, y=y, y_type=y_type, result=result.tolist(), result_type=NAMES[result.dtype])
    )
print(json.dumps(answers))
