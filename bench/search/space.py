"""Kernel Tuner's side of space.lua: prints the valid points, the seconds and the rise of peak memory."""

import resource
import time

from kernel_tuner.searchspace import Searchspace

PARAMS = {
    "TILE_M": [16, 32, 64, 128, 256],
    "TILE_N": [16, 32, 64, 128, 256],
    "TILE_K": [8, 16, 32, 64],
    "GROUP_M": [4, 8, 16, 32, 64],
    "GROUP_N": [4, 8, 16, 32, 64],
    "LOAD_M": [8, 16, 32, 64, 128],
    "LOAD_N": [8, 16, 32, 64, 128],
    "VECTOR_M": [1, 2, 4, 8],
    "VECTOR_N": [1, 2, 4, 8],
    "LOCAL_A": [0, 1],
    "LOCAL_B": [0, 1],
}

# Strings are Kernel Tuner's fast form: it parses and compiles them.
RULES = [
    "GROUP_M * GROUP_N <= 1024",
    "TILE_M % (GROUP_M * VECTOR_M) == 0",
    "TILE_N % (GROUP_N * VECTOR_N) == 0",
    "TILE_M % (LOAD_M * VECTOR_M) == 0",
    "TILE_N % (LOAD_N * VECTOR_N) == 0",
    "TILE_K * LOAD_M % (GROUP_M * GROUP_N) == 0",
    "TILE_K * LOAD_N % (GROUP_M * GROUP_N) == 0",
    "TILE_K * (LOCAL_A * TILE_M + LOCAL_B * TILE_N) <= 512",
]


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


before, began = peak(), time.perf_counter()
space = Searchspace(PARAMS, RULES, max_threads=1024)
print(space.size, time.perf_counter() - began, peak() - before)
