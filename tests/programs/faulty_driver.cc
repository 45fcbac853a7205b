// A libcuda.so.1 whose cuInit does what DRIVER_FAULT says: "hang", "crash", "interrupt" (the
// parent, then hang), or an error number.
#include <unistd.h>

#include <csignal>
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
  if (fault == "interrupt") kill(getppid(), SIGTERM);
  if (fault != "hang" && fault != "interrupt") return std::stoi(fault);
  for (;;) pause();
}
}
