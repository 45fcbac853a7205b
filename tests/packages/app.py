"""The Python counterpart of app.cu, with the types that a user's checker should accept."""

import ctypes

import gpuscope

cuda = ctypes.CDLL("libcudart.so.13")


@gpuscope.scope("attention", heads=8)
def attend(bytes_: int) -> int:
    block = ctypes.c_void_p()
    cuda.cudaMalloc(ctypes.byref(block), ctypes.c_size_t(bytes_))
    return int(cuda.cudaMemset(block, 0, ctypes.c_size_t(bytes_)))


for step in range(3):
    with gpuscope.scope("step", step=step), gpuscope.range("request"):
        gpuscope.counter("error", attend(1024) + len(gpuscope.stats().scopes))
