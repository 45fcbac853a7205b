// false_python VERSION FAULT: claims to be that CPython, with the sizes of 3.13, but is not.
#include <cuda_runtime_api.h>
#include <pthread.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace {

using Words = std::array<uintptr_t, 64>;

const char* claimed_version = "";
Words thread_state, frame, code;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): CPython's names
extern "C" {
Words PyCode_Type = {0, 0, 0, 0, 200};
Words PyFrame_Type = {0, 0, 0, 0, 136};
Words PyUnicode_Type = {0, 0, 0, 0, 64};
const char* Py_GetVersion() { return claimed_version; }
void* PyGILState_GetThisThreadState() { return thread_state.data(); }
int Py_IsFinalizing() { return 0; }
int _Py_IsFinalizing() { return 0; }
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  claimed_version = argv[1];
  // Each object leads to the next, up to the one that the fault names.
  const auto link = [&](std::string_view name, const Words& object) {
    constexpr uintptr_t kUnmapped = 0x1000;
    return argv[2] == name ? kUnmapped : reinterpret_cast<uintptr_t>(object.data());
  };
  thread_state[19] = argv[2] == std::string_view("thread") ? 0 : pthread_self();
  thread_state[9] = link("frame", frame);
  frame[0] = link("code", code);
  frame[7] = frame[0] + 200;
  code[1] = link("type", PyCode_Type);
  code[14] = code[15] = code[17] = link("names", code);
  for (int turn = 0; turn < 100; ++turn) {
    void* block = nullptr;
    if (cudaMalloc(&block, 1024) != cudaSuccess) return 1;
  }
}
