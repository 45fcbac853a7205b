// CUDA starts once in a process and reads its settings once, so each test runs it in a child.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tests/client.h"

#define ASSERT_OK(call) ASSERT_EQ(static_cast<int>(call), 0)

namespace sim {

// Longer than any test runs.
inline constexpr uint64_t kHourNs = uint64_t{3600} * 1'000'000'000;

// "NAME=value" each. The simulator's own go without their GPUSCOPE_SIM_ prefix.
using SettingList = std::vector<std::string>;

struct Outcome {
  int status = 0;  // As from waitpid.
  std::string errors;
  std::string log;
};

// Runs `body` in a child process, which then exits normally: with 1 if an assertion failed.
Outcome RunChild(const SettingList& settings, const std::function<void()>& body);

Outcome ExpectPasses(const SettingList& settings, const std::function<void()>& body);
void ExpectAborts(const SettingList& settings, const std::string& rule,
                  const std::function<void()>& body);

// Replaces this process with the program, on the simulator in `folder`.
void Exec(const char* program, const char* argument = nullptr, const char* folder = SIM_FOLDER);

CUfunction Named(const char* name);
CUresult Spin(uint64_t duration_ns, CUstream stream = nullptr);
cudaStream_t NewStream(unsigned flags = cudaStreamNonBlocking);
void* DeviceMemory(size_t bytes);

}  // namespace sim
