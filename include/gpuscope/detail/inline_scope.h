// The fast path of a scope, which is inlined into the program and makes no call into the library.
// Not for direct use.
#ifndef GPUSCOPE_DETAIL_INLINE_SCOPE_H_
#define GPUSCOPE_DETAIL_INLINE_SCOPE_H_

#include <cstdint>
#include <type_traits>

#include "gpuscope/c_api.h"
#include "gpuscope/detail/arguments.h"

#define GPUSCOPE_DETAIL_JOIN(a, b) a##b
#define GPUSCOPE_DETAIL_SCOPE(unique, ...)                                 \
  const ::gpuscope::Scope GPUSCOPE_DETAIL_JOIN(gpuscope_scope_, unique)(   \
      ::gpuscope::detail::At<(#__VA_ARGS__)[0] == '"'>{[]() noexcept {     \
        static gpuscope_site gpuscope_this_site = {__FILE__, __LINE__, 0}; \
        return &gpuscope_this_site;                                        \
      }()},                                                                \
      __VA_ARGS__)

namespace gpuscope::detail {

// A call site. `kQuoted` says that the macro's first argument starts with a quotation mark.
template <bool kQuoted>
struct At {
  gpuscope_site* site;
};

__attribute__((always_inline)) inline bool Enabled() noexcept {
  return __atomic_load_n(&gpuscope_enabled, __ATOMIC_RELAXED) != 0;
}

// Appends a record to this thread's block. Returns its cycle count, or 0 if there is no room.
__attribute__((always_inline)) inline std::uint64_t TryAppend(
    [[maybe_unused]] std::uint64_t header) noexcept {
#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
  gpuscope_cursor* const cursor = gpuscope_cursor_v1;
  std::uint64_t* const next = cursor->next;
  if (__builtin_expect(next < cursor->limit, 1)) {
    const std::uint64_t ticks = __builtin_ia32_rdtsc();
    if (ticks == 0) __builtin_unreachable();
    next[0] = header;
    next[1] = ticks;
    __atomic_store_n(&cursor->next, next + 2, __ATOMIC_RELEASE);
    return ticks;
  }
#endif
  return 0;
}

template <class Function, class... Args>
std::uint64_t Begin(Function begin, const Name& name, const Args&... args) noexcept {
  const auto packed = Pack(args...);
  return begin(name.text, name.file, name.line, packed.data(), packed.size());
}

template <bool kQuoted, class Text, class... Args>
__attribute__((always_inline)) inline std::uint64_t BeginAt(At<kQuoted> at, const Text& name,
                                                            const Args&... args) noexcept {
  // Only a string literal is sure to be the same next time; any other name is copied each time.
  if constexpr (kQuoted && std::is_array_v<Text>) {
    if constexpr (sizeof...(args) == 0) {
      const std::uint64_t id = __atomic_load_n(&at.site->id, __ATOMIC_ACQUIRE);
      if (__builtin_expect(id != 0, 1)) {
        if (const std::uint64_t token = TryAppend(id << 8 | GPUSCOPE_RECORD_BEGIN)) return token;
      }
    }
    const auto packed = Pack(args...);
    return gpuscope_site_begin(at.site, ToText(name), packed.data(), packed.size());
  } else {
    return Begin(gpuscope_scope_begin, Name(name, at.site->file, at.site->line), args...);
  }
}

__attribute__((always_inline)) inline void End(std::uint64_t token) noexcept {
  if (TryAppend(token << 8 | GPUSCOPE_RECORD_END) == 0) gpuscope_scope_end(token);
}

}  // namespace gpuscope::detail

#endif  // GPUSCOPE_DETAIL_INLINE_SCOPE_H_
