// A library for CUDA_INJECTION64_PATH that only notes that the driver called it.
extern "C" {

int injection_calls = 0;

int InitializeInjection() {
  ++injection_calls;
  return 1;
}
}
