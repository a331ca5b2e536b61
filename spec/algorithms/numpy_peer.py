"""Writes, for each type named, seeded inputs and what NumPy makes of them, as TYPE.LENGTH.LABEL.npy."""

import json
import sys

import numpy as np

DTYPES = dict(zip("char uchar short ushort int uint long ulong half float double".split(), "bBhHiIqQefd"))

folder, lengths, names = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3:]
random = np.random.default_rng(1)
np.seterr(all="ignore")


def inputs(dtype, length):
    """Finite numbers, and others with repeats and with every special value."""
    if dtype.kind == "f":
        plain = random.normal(size=length).astype(dtype)
        limits = np.finfo(dtype)
        special = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, limits.max, limits.min, limits.tiny]
    else:
        limits = np.iinfo(dtype)
        plain = random.integers(limits.min, limits.max, length, dtype, endpoint=True)
        special = [limits.min, limits.max, 0, 1]
    wild = plain.copy()
    wild[length // 2 :: 3] = random.choice(np.array(special, dtype), len(wild[length // 2 :: 3]))
    return plain, wild


def beside_edges(dtype, edges):
    if dtype.kind == "f":
        return np.concatenate([edges, np.nextafter(edges, dtype.type(-np.inf)), np.nextafter(edges, dtype.type(np.inf))])
    limits = np.iinfo(dtype)
    near = [int(edge) + step for edge in edges for step in (-513, -1, 0, 1)]
    return np.array([value for value in near if limits.min <= value <= limits.max], dtype)


histograms = {}
for name in names:
    dtype = np.dtype(DTYPES[name])
    for length in lengths:
        plain, wild = inputs(dtype, length)
        order = np.argsort(wild, kind="stable")
        falling = np.argsort(-wild if dtype.kind == "f" else ~wild, kind="stable")
        summed_as = np.float64 if dtype.kind == "f" else dtype if dtype.itemsize >= 4 else np.int32
        arrays = dict(plain=plain, wild=wild, sorted=wild[order], order=order, falling=falling, kept=wild[wild > 1])
        arrays |= dict(sum=plain.cumsum(dtype=summed_as), min=np.minimum.accumulate(wild), max=np.maximum.accumulate(wild))
        arrays["auto"] = np.histogram(plain if length > 1 else plain[:0], 13)[0]
        if length > 0:
            arrays["places"] = 1 + np.array([plain.argmin(), plain.argmax(), wild.argmin(), wild.argmax()])
        for label, values in arrays.items():
            np.save(f"{folder}/{name}.{length}.{label}.npy", values)
    ranges = [(7, -0.3, 1.1), (100, 0, 1), (49, 1, 99.9), (3, 5, 5)]
    if dtype.itemsize >= 4:
        ranges += [(5000, 0.1, 1e6), (11, -1e18, 1.7e19), (9, -3e19, 3e19), (2, -4e19, -3e19), (2, 3e19, 4e19), (2, 0, 2.0**63)]
    histograms[name] = ranges
    for number, (bins, least, most) in enumerate(ranges, 1):
        x = np.concatenate([wild, beside_edges(dtype, np.histogram_bin_edges(wild, bins, (least, most)))])
        np.save(f"{folder}/{name}.{number}.binned.npy", x)
        np.save(f"{folder}/{name}.{number}.counts.npy", np.histogram(x, bins, (least, most))[0])
print(json.dumps(histograms))
