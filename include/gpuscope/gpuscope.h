// Marks regions of a CUDA program for gpuscope. Run the program with GPUSCOPE=1 to record them.
//
//   void Decode(int batch) {
//     GPUSCOPE("decode", "batch", batch);  // a scope, to the end of the block
//     attention<<<grid, block>>>(...);     // this kernel is charged to it
//   }
//
// Arguments come in pairs: a key, then a number or a string. Nothing here throws.
// -DGPUSCOPE_DISABLE compiles all of it away; the library need not be linked then.
#ifndef GPUSCOPE_GPUSCOPE_H_
#define GPUSCOPE_GPUSCOPE_H_

#include "gpuscope/stats.h"

#ifdef GPUSCOPE_DISABLE
#include "gpuscope/detail/disabled.h"
#else

#include <cstdint>
#include <utility>

#include "gpuscope/c_api.h"
#include "gpuscope/detail/arguments.h"
#include "gpuscope/detail/inline_scope.h"

// A scope that lasts to the end of the enclosing block: GPUSCOPE(name, key, value, ...).
#define GPUSCOPE(...) GPUSCOPE_DETAIL_SCOPE(__COUNTER__, __VA_ARGS__)

namespace gpuscope {

// A region of one thread. GPU work is charged to the scopes that were open when it was launched.
class Scope {
 public:
  template <class... Args>
  explicit Scope(detail::Name name, const Args&... args) noexcept {
    if (detail::Enabled()) token_ = detail::Begin(gpuscope_scope_begin, name, args...);
  }

  // For the GPUSCOPE macro.
  template <bool kQuoted, class Text, class... Args>
  __attribute__((always_inline))
  Scope(detail::At<kQuoted> at, const Text& name, const Args&... args) noexcept {
    if (detail::Enabled()) token_ = detail::BeginAt(at, name, args...);
  }

  __attribute__((always_inline)) ~Scope() {
    if (token_ != 0) detail::End(token_);
  }

  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  std::uint64_t token_ = 0;
};

// A span of time, such as a request, that may overlap others and may end on another thread.
class Range {
 public:
  Range() noexcept = default;

  template <class... Args>
  explicit Range(detail::Name name, const Args&... args) noexcept {
    if (detail::Enabled()) token_ = detail::Begin(gpuscope_range_begin, name, args...);
  }

  Range(Range&& other) noexcept : token_(std::exchange(other.token_, 0)) {}

  Range& operator=(Range&& other) noexcept {
    if (this != &other) {
      End();
      token_ = std::exchange(other.token_, 0);
    }
    return *this;
  }

  ~Range() { End(); }

  // Later calls do nothing.
  void End() noexcept {
    if (token_ != 0) gpuscope_range_end(std::exchange(token_, 0));
  }

 private:
  std::uint64_t token_ = 0;
};

// An instant on this thread's timeline.
template <class... Args>
void Mark(detail::Name name, const Args&... args) noexcept {
  if (!detail::Enabled()) return;
  const auto packed = detail::Pack(args...);
  gpuscope_mark(name.text, packed.data(), packed.size());
}

// The current value of a quantity, drawn as a graph.
template <class Number>
void Counter(detail::Name name, const Number& value) noexcept {
  if (detail::Enabled()) gpuscope_counter(name.text, static_cast<double>(value));
}

// Record the blocks that the program's own allocator hands out from memory it already holds.
inline void TrackAlloc(detail::Name allocator, const void* address, std::uint64_t bytes) noexcept {
  if (detail::Enabled()) gpuscope_track_alloc(allocator.text, address, bytes);
}
inline void TrackFree(detail::Name allocator, const void* address) noexcept {
  if (detail::Enabled()) gpuscope_track_free(allocator.text, address);
}

// See gpuscope_start, gpuscope_stop and gpuscope_flush in c_api.h.
inline void Start() noexcept { gpuscope_start(); }
inline void Stop() noexcept { gpuscope_stop(); }
inline bool Flush() noexcept { return gpuscope_flush() != 0; }

// With GPUSCOPE=flight, saves the recent past as a trace, in the background.
inline void Snapshot(detail::Name reason = "") noexcept {
  if (detail::Enabled()) gpuscope_snapshot(reason.text);
}

}  // namespace gpuscope

#endif  // GPUSCOPE_DISABLE
#endif  // GPUSCOPE_GPUSCOPE_H_
