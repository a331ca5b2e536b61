"""NumPy's answers for conversions and means, and its verdict on normal numbers. Usage: numpy_values.py FOLDER"""

import json
import math
import pathlib
import sys

import numpy

TYPES = dict(zip("char uchar short ushort int uint long ulong half float double".split(),
                 "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split()))
folder = pathlib.Path(sys.argv[1])
random = numpy.random.default_rng(13)
numpy.seterr(all="ignore")


def sample(code):
    """Values of every size, with the ties between halves and the ends of the integer types."""
    values = numpy.frombuffer(random.bytes(80000), code)
    if code[0] != "f":
        return values >> random.integers(0, 8 * values.itemsize, len(values)).astype(code)
    halves = numpy.arange(0x7C00, dtype="u2").view("f2").astype("f8")
    ends = [sign * 2.0**bits + step for sign in (1, -1) for bits in range(65) for step in (-1, -0.5, 0, 0.5)]
    sizes = random.normal(size=5000) * 2.0 ** random.uniform(-30, 66, 5000)
    more = numpy.concatenate([(halves[1:] + halves[:-1]) / 2, ends, sizes]).astype(code)
    return numpy.concatenate([values[~numpy.isnan(values)], more])


def fits(values, code):
    if code[0] == "f":
        return numpy.isfinite(values.astype(code)) | ~numpy.isfinite(values)
    limits = numpy.iinfo(code)
    return numpy.array([math.isfinite(x) and limits.min <= int(x) <= limits.max for x in values.tolist()])


cases = []
for source, source_code in TYPES.items():
    values = sample(source_code)
    for target, target_code in TYPES.items():
        path, good = f"{folder}/{source}-{target}", fits(values, target_code)
        numpy.save(f"{path}.in.npy", values[good])
        numpy.save(f"{path}.out.npy", values[good].astype(target_code))
        numpy.save(f"{path}.bad.npy", values[~good][numpy.argsort(abs(values[~good].astype("f8")))[:20]])
        mean = values[good].mean(dtype="f8") if target == "short" else None
        cases.append({"path": path, "type": target, "mean": mean})

normal = numpy.sort(numpy.load(folder / "normal.npy"))
expected = numpy.array([(1 + math.erf(x / math.sqrt(2))) / 2 for x in normal])
distance = abs(expected - numpy.arange(len(normal)) / len(normal)).max() * math.sqrt(len(normal))
print(json.dumps({"cases": cases, "kolmogorov": distance}))
