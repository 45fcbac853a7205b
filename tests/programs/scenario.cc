#include "programs/scenario.h"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

namespace {

char** arguments = nullptr;

std::map<std::string, void (*)()>& Scenarios() {
  static std::map<std::string, void (*)()> scenarios;
  return scenarios;
}

uintmax_t TraceBytes() {
  uintmax_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(".")) {
    if (entry.path().extension() == ".pb") bytes += entry.file_size();
  }
  return bytes;
}

}  // namespace

bool AddScenario(const char* name, void (*run)()) { return Scenarios().emplace(name, run).second; }

std::string Argument(int index) { return arguments[index]; }
int64_t NumberArgument(int index) { return std::stoll(Argument(index)); }

void Require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "scenario failed: %s\n", what);
  _exit(70);
}

void SleepMs(int64_t milliseconds) {
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

int64_t ProcessStatus(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.rfind(field + ":", 0) == 0) return std::stoll(line.substr(field.size() + 1));
  }
  return -1;
}

void AwaitWrites(int times) {
  uintmax_t bytes = TraceBytes();
  for (int waited_ms = 0; times > 0; waited_ms += 10) {
    Require(waited_ms < 60'000, "the trace grows");
    SleepMs(10);
    if (const uintmax_t now = TraceBytes(); now > bytes) {
      bytes = now;
      --times;
    }
  }
}

int main(int argc, char** argv) {
  Require(argc > 1 && Scenarios().count(argv[1]) == 1, "the first argument names a scenario");
  arguments = argv + 2;
  Scenarios()[argv[1]]();
}
