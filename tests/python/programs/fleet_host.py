"""One host of a fleet. Usage: SEED CAPTURES STEPS ATTEND_NS SLOWNESS, with GPUSCOPE=manual."""

import random
import sys
import time

import cuda

import gpuscope

seed, captures, steps, attend_ns, slowness = map(int, sys.argv[1:])
batches = random.Random(seed)
cuda.runtime.cudaSetDevice(0)
for _ in range(captures):
    gpuscope.start()
    for _ in range(steps):
        batch = batches.choice([1, 2, 4, 16])
        with gpuscope.scope("decode", batch=batch):
            with gpuscope.scope("attention"):
                cuda.launch(attend_ns * slowness, b"spin_attend")
            cuda.launch(50_000 * batch * slowness, b"spin_project")
            cuda.runtime.cudaDeviceSynchronize()
            time.sleep((slowness - 1) / 4000)  # so that a slow host has a finding
    gpuscope.stop()
