#include "tests/harness.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>

namespace sim {
namespace {

std::string PathOf(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

std::string ReadAndClose(int descriptor) {
  std::ifstream file(PathOf(descriptor));
  close(descriptor);
  return {std::istreambuf_iterator<char>(file), {}};
}

void Set(const std::string& setting) {
  const size_t equals = setting.find('=');
  const std::string prefix = setting.rfind("CUDA_", 0) == 0 ? "" : "GPUSCOPE_SIM_";
  setenv((prefix + setting.substr(0, equals)).c_str(), setting.substr(equals + 1).c_str(), 1);
}

}  // namespace

Outcome RunChild(const SettingList& settings, const std::function<void()>& body) {
  const int errors = memfd_create("errors", 0);
  const int log = memfd_create("log", 0);
  const bool failed_before = testing::Test::HasFailure();
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    alarm(120);
    dup2(errors, STDERR_FILENO);
    unsetenv("CUDA_VISIBLE_DEVICES");
    unsetenv("CUDA_INJECTION64_PATH");
    Set("LOG=" + PathOf(log));
    for (const std::string& setting : settings) Set(setting);
    body();
    std::exit(testing::Test::HasFailure() && !failed_before ? 1 : 0);
  }
  Outcome outcome;
  EXPECT_EQ(waitpid(child, &outcome.status, 0), child);
  outcome.errors = ReadAndClose(errors);
  outcome.log = ReadAndClose(log);
  return outcome;
}

Outcome ExpectPasses(const SettingList& settings, const std::function<void()>& body) {
  Outcome outcome = RunChild(settings, body);
  EXPECT_EQ(outcome.status, 0) << testing::PrintToString(settings) << "\n" << outcome.errors;
  return outcome;
}

void ExpectAborts(const SettingList& settings, const std::string& rule,
                  const std::function<void()>& body) {
  const Outcome outcome = RunChild(settings, body);
  EXPECT_TRUE(testing::KilledBySignal(SIGABRT)(outcome.status)) << rule;
  EXPECT_THAT(outcome.errors, testing::HasSubstr(rule));
}

void Exec(const char* program, const char* argument, const char* folder) {
  setenv("LD_LIBRARY_PATH", folder, 1);
  execl(program, program, argument, nullptr);
  ADD_FAILURE() << "cannot run " << program;
}

CUfunction Named(const char* name) {
  thread_local const CUmodule module = [] {
    CUmodule loaded = nullptr;
    EXPECT_EQ(cudaFree(nullptr), cudaSuccess);
    EXPECT_EQ(cuModuleLoadData(&loaded, ""), CUDA_SUCCESS);
    return loaded;
  }();
  CUfunction function = nullptr;
  EXPECT_EQ(cuModuleGetFunction(&function, module, name), CUDA_SUCCESS);
  return function;
}

CUresult Spin(uint64_t duration_ns, CUstream stream) {
  void* arguments[] = {&duration_ns};
  return cuLaunchKernel(Named("spin"), 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
}

cudaStream_t NewStream(unsigned flags) {
  cudaStream_t stream = nullptr;
  EXPECT_EQ(cudaStreamCreateWithFlags(&stream, flags), cudaSuccess);
  return stream;
}

void* DeviceMemory(size_t bytes) {
  void* memory = nullptr;
  EXPECT_EQ(cudaMalloc(&memory, bytes), cudaSuccess);
  return memory;
}

}  // namespace sim
