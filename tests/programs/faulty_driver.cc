// A libcuda.so.1 whose cuInit does what DRIVER_FAULT says: "hang", "crash", or an error number.
#include <unistd.h>

#include <cstdlib>
#include <string>

extern "C" {

int cuDriverGetVersion(int* version) {
  *version = 13000;
  return 0;
}

int cuGetErrorName(int, const char**) { return 1; }

int cuInit(unsigned) {
  const char* const setting = std::getenv("DRIVER_FAULT");
  const std::string fault = setting == nullptr ? "crash" : setting;
  if (fault == "crash") std::abort();
  if (fault != "hang") return std::stoi(fault);
  for (;;) pause();
}
}
