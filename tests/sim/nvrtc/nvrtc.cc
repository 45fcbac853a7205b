// libnvrtc, with which PyTorch compiles its rarer kernels. NVIDIA's needs the driver's private
// tables. No kernel runs here, so every source compiles, to the same few bytes.
#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <string_view>

namespace sim {
namespace {

enum Result { kSuccess = 0, kInvalidInput = 3, kInvalidProgram = 4, kUnknownName = 10 };

constexpr std::string_view kImage = "simulated";

struct Program {
  std::set<std::string, std::less<>> names;
};

Result WriteSize(std::string_view text, size_t* size_bytes) {
  if (size_bytes == nullptr) return kInvalidInput;
  *size_bytes = text.size() + 1;
  return kSuccess;
}

Result WriteText(std::string_view text, char* to) {
  if (to == nullptr) return kInvalidInput;
  to[text.copy(to, text.size())] = '\0';
  return kSuccess;
}

}  // namespace

extern "C" {

// PyTorch keeps images on disk under this version. No real release has it, so none will load them.
Result nvrtcVersion(int* major, int* minor) {
  if (major == nullptr || minor == nullptr) return kInvalidInput;
  *major = 13;
  *minor = 99;
  return kSuccess;
}

const char* nvrtcGetErrorString(Result result) {
  return result == kSuccess ? "NVRTC_SUCCESS" : "NVRTC_ERROR";
}

Result nvrtcCreateProgram(Program** program, const char* source) {
  if (program == nullptr || source == nullptr) return kInvalidInput;
  *program = new Program;
  return kSuccess;
}

Result nvrtcDestroyProgram(Program** program) {
  if (program == nullptr) return kInvalidProgram;
  delete *program;
  *program = nullptr;
  return kSuccess;
}

Result nvrtcCompileProgram(const Program* program) {
  return program != nullptr ? kSuccess : kInvalidProgram;
}

Result nvrtcAddNameExpression(Program* program, const char* name) {
  if (program == nullptr || name == nullptr) return kInvalidInput;
  program->names.insert(name);
  return kSuccess;
}

// A module here has a kernel of any name, so none needs mangling.
Result nvrtcGetLoweredName(const Program* program, const char* name, const char** lowered) {
  if (program == nullptr || name == nullptr || lowered == nullptr) return kInvalidInput;
  const auto found = program->names.find(name);
  if (found == program->names.end()) return kUnknownName;
  *lowered = found->c_str();
  return kSuccess;
}

Result nvrtcGetCUBINSize(Program* /*program*/, size_t* bytes) { return WriteSize(kImage, bytes); }
Result nvrtcGetCUBIN(Program* /*program*/, char* to) { return WriteText(kImage, to); }
Result nvrtcGetPTXSize(Program* /*program*/, size_t* bytes) { return WriteSize(kImage, bytes); }
Result nvrtcGetPTX(Program* /*program*/, char* to) { return WriteText(kImage, to); }
Result nvrtcGetProgramLogSize(Program* /*program*/, size_t* bytes) { return WriteSize("", bytes); }
Result nvrtcGetProgramLog(Program* /*program*/, char* to) { return WriteText("", to); }

}  // extern "C"
}  // namespace sim
