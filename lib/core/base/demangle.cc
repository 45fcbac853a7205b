#include "core/base/demangle.h"

#include <csetjmp>
#include <new>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"

// The form of abi::__cxa_demangle that hands over its text in pieces, and so can be stopped. It is
// in GCC's libsupc++, but in no header. Returns 0 on success.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" int __gcclibcxx_demangle_callback(const char* name,
                                             void (*receive)(const char*, size_t, void*),
                                             void* data);

namespace gpuscope::base {
namespace {

// The demangler keeps all its state on the stack, so leaving it by longjmp leaks nothing. It is C
// code, through which an exception might not pass.
class BoundedDemangler {
 public:
  enum class Result { kDone, kInvalid, kTooLong };

  Result Run(const std::string& name) {
    text_.clear();
    if (setjmp(stop_) != 0) return Result::kTooLong;
    return __gcclibcxx_demangle_callback(name.c_str(), Receive, this) == 0 ? Result::kDone
                                                                           : Result::kInvalid;
  }

  const std::string& text() const { return text_; }

 private:
  static void Receive(const char* piece, size_t size, void* data) {
    auto& self = *static_cast<BoundedDemangler*>(data);
    if (!self.Append({piece, size})) std::longjmp(self.stop_, 1);
  }

  bool Append(absl::string_view piece) noexcept {
    if (text_.size() + piece.size() > kMaxDemangledBytes) return false;
    try {
      text_.append(piece.data(), piece.size());
      return true;
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

  std::string text_;
  std::jmp_buf stop_{};
};

// Before it prints a pack expansion, the demangler walks the whole pattern without any output, so
// the limit cannot stop it. This makes a name for a trial run, in which expansions are qualifiers
// or minus signs, and empty packs are nullptr_t, so that every part is printed. The lengths of
// identifiers and the numbering of back-references stay the same.
std::string WithoutPackExpansions(absl::string_view name) {
  return absl::StrReplaceAll(name, {{"DpK", "PVK"}, {"Dp", "VK"}, {"sp", "ng"}, {"JE", "Dn"}});
}

}  // namespace

std::string Demangle(absl::string_view name) {
  using Result = BoundedDemangler::Result;
  std::string mangled(name);
  // Without the prefix, a kernel named "f" would come back as the type "float".
  if (!absl::StartsWith(name, "_Z")) return mangled;
  BoundedDemangler demangler;
  const std::string trial = WithoutPackExpansions(name);
  if (trial != mangled && demangler.Run(trial) == Result::kTooLong) return mangled;
  if (demangler.Run(mangled) != Result::kDone) return mangled;
  return demangler.text();
}

}  // namespace gpuscope::base
