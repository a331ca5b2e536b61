"""Writes arrays with NumPy, and checks the copies that lucl saves of them. Usage: numpy_peer.py write|check FOLDER"""

import json
import pathlib
import sys

import numpy
from numpy.lib import format as npy
from pyopencl import cltypes


def arrays():
    random = numpy.random.default_rng(6)
    for code in "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8 c16".split():
        for order in "<>":
            values = random.uniform(0 if code[0] == "u" else -100, 100, (2, 3, 4))
            array = (values * (1 + 2j) if code[0] == "c" else values).astype(order + code)
            yield array
            yield numpy.asfortranarray(array)
    yield numpy.array(2.5)
    yield numpy.zeros((0, 3), "f4")
    for align in False, True:
        inner = numpy.dtype([("x", ">i2"), ("y", "<f8")], align=align)
        records = numpy.zeros((2, 3), numpy.dtype([("id", "u1"), ("é", ">f4", (2, 3)), ("inner", inner, 2)], align=align))
        for field in records["id"], records["é"], records["inner"]["x"], records["inner"]["y"]:
            field[...] = random.integers(0, 100, field.shape)
        yield numpy.asfortranarray(records)
    yield numpy.array([cltypes.make_float3(1, 2, 3), cltypes.make_float3(4, 5, 6)])
    yield numpy.array([cltypes.make_uchar4(1, 2, 3, 4)])


def plain(value):
    """An element as lucl shows it."""
    if isinstance(value, numpy.ndarray):
        return [plain(item) for item in value]
    if value.dtype.names and value.dtype.names[0] == "s0":
        return [plain(value[name]) for name in value.dtype.names if name != "padding0"]
    if value.dtype.names:
        return {name: plain(value[name]) for name in value.dtype.names}
    return [float(value.real), float(value.imag)] if value.dtype.kind == "c" else float(value)


verb, folder = sys.argv[1], pathlib.Path(sys.argv[2])
cases = []
for array in arrays():
    for major in 1, 2, 3:
        path = folder / f"{len(cases)}.npy"
        values = plain(array.reshape(-1))
        cases.append({"path": str(path), "shape": array.shape, "values": values})
        if verb == "write":
            with open(path, "wb") as file:
                npy.write_array(file, array, (major, 0))
            continue
        copy = numpy.load(f"{path}.copy.npy")
        vector = bool(values) and isinstance(values[0], list)
        assert copy.shape == array.shape + ((len(values[0]),) if vector else ()), path
        assert plain(copy.reshape((-1, copy.shape[-1]) if vector else -1)) == values, path
        assert array.dtype.kind not in "iuf" or copy.dtype == array.dtype.newbyteorder("="), path
print(json.dumps(cases))
