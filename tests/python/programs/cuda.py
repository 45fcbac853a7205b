"""Just enough of CUDA for the programs beside this one. Its calls let go of the GIL."""

import ctypes

runtime = ctypes.CDLL("libcudart.so.13")
driver = ctypes.CDLL("libcuda.so.1")
_kernels: dict[bytes, ctypes.c_void_p] = {}


def launch(duration_ns: int, name: bytes = b"spin") -> None:
    """The simulator takes the duration from the argument if the name has `spin` in it."""
    runtime.cudaSetDevice(0)  # gives this thread a context
    if name not in _kernels:
        module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
        driver.cuModuleLoadData(ctypes.byref(module), b"ptx")
        driver.cuModuleGetFunction(ctypes.byref(kernel), module, name)
        _kernels[name] = kernel
    argument = ctypes.c_uint64(duration_ns)
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(argument))
    if driver.cuLaunchKernel(_kernels[name], 1024, 1, 1, 256, 1, 1, 0, None, arguments, None) != 0:
        raise RuntimeError("the launch failed")
