#include "runtime/stacks/python/interpreter.h"

#include <dlfcn.h>
#include <link.h>

#include <memory>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/notice.h"
#include "runtime/os/find_function.h"
#include "runtime/stacks/python/memory.h"

namespace gpuscope::runtime::python {
namespace {

std::atomic<Interpreter*> found_interpreter{nullptr};

constexpr char kUnknownLayout[] = "its objects are not laid out as in a standard build";

// A handle for dlsym. With no path, it covers the program and all global libraries.
class LoadedSymbols {
 public:
  explicit LoadedSymbols(const char* path) : handle_(dlopen(path, RTLD_LAZY | RTLD_NOLOAD)) {}

  template <class Symbol>
  bool Find(const char* name, Symbol*& symbol) const {
    return FindFunction(handle_, name, symbol);
  }

  bool HasTypeOfSize(const char* name, int64_t bytes) const {
    char* type = nullptr;
    return Find(name, type) && FieldAt<int64_t>(type, kTypeBasicSize) == bytes;
  }

  uintptr_t AddressOf(const char* name) const {
    char* symbol = nullptr;
    Find(name, symbol);
    return reinterpret_cast<uintptr_t>(symbol);
  }

  AddressRange RangeOf(const char* name) const {
    const uintptr_t start = AddressOf(name);
    Dl_info module{};
    void* entry = nullptr;
    dladdr1(reinterpret_cast<void*>(start), &module, &entry, RTLD_DL_SYMENT);
    return {start, entry == nullptr ? 0 : static_cast<const ElfW(Sym)*>(entry)->st_size};
  }

 private:
  void* const handle_;  // never closed, so that the interpreter stays loaded
};

// Fills in the rest of `python`, or returns why it cannot be read.
const char* Examine(const LoadedSymbols& symbols, absl::string_view build, Interpreter& python) {
  if (absl::StrContains(build, "free-threading")) return "it is a free-threaded build";
  const auto* const layout = absl::c_find_if(kLayouts, [&](const Layout& known) {
    return absl::StartsWith(python.version, absl::StrCat("3.", known.minor_version, "."));
  });
  if (layout == std::end(kLayouts)) return "only CPython 3.9 to 3.14 can be read";
  if (python.version.find_first_of("ab") != std::string::npos) return "it is an alpha or a beta";
  python.layout = *layout;
  python.code_type = symbols.AddressOf("PyCode_Type");
  python.string_type = symbols.AddressOf("PyUnicode_Type");
  python.evaluation_loop = symbols.RangeOf("_PyEval_EvalFrameDefault");
  python.runtime_state = symbols.RangeOf("_PyRuntime");
  const bool fits =
      symbols.HasTypeOfSize("PyCode_Type", layout->code.bytes) &&
      symbols.HasTypeOfSize("PyFrame_Type", layout->frame_object_bytes) &&
      symbols.HasTypeOfSize("PyUnicode_Type", layout->string.compact_bytes + sizeof(void*)) &&
      symbols.Find("PyGILState_GetThisThreadState", python.this_thread_state) &&
      symbols.Find(layout->minor_version >= 13 ? "Py_IsFinalizing" : "_Py_IsFinalizing",
                   python.is_finalizing);
  return fits ? nullptr : kUnknownLayout;
}

}  // namespace

void Interpreter::GiveUp() { problem = kUnknownLayout; }

void LookForInterpreter(const char* path) {
  if (FoundInterpreter() != nullptr) return;
  const LoadedSymbols symbols(path);
  const char* (*get_version)() = nullptr;
  if (!symbols.Find("Py_GetVersion", get_version)) return;
  const absl::string_view build = absl::NullSafeStringView(get_version());
  auto python = std::make_unique<Interpreter>();
  python->version = std::string(build.substr(0, build.find(' ')));
  python->problem = Examine(symbols, build, *python);
  if (Interpreter* none = nullptr; found_interpreter.compare_exchange_strong(none, python.get()))
    (void)python.release();  // NOLINT(bugprone-unused-return-value): found_interpreter has it
}

Interpreter* FoundInterpreter() { return found_interpreter.load(std::memory_order_acquire); }

void NoticeProblem() {
  static std::atomic<bool> noticed{false};
  const Interpreter* const python = FoundInterpreter();
  if (python == nullptr || python->IsReadable() || noticed.exchange(true)) return;
  base::Notice(absl::StrCat("stacks will have only native frames, and none of Python ",
                            python->version, ": ", python->problem.load()));
}

}  // namespace gpuscope::runtime::python
