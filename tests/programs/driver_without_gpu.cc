// A libcuda.so.1 that answers for its version and nothing else. It gets the library as far as
// NVIDIA's real CUPTI, which then finds no driver.
extern "C" int cuDriverGetVersion(int* version) {
  *version = 13000;
  return 0;
}
