// What gpuscope.h declares under -DGPUSCOPE_DISABLE. Not for direct use.
#ifndef GPUSCOPE_DETAIL_DISABLED_H_
#define GPUSCOPE_DETAIL_DISABLED_H_

// The arguments count as used, but are not evaluated.
#define GPUSCOPE(...) static_cast<void>(sizeof(::gpuscope::Scope(__VA_ARGS__)))

namespace gpuscope {
// A separate namespace lets one program mix files compiled with and without GPUSCOPE_DISABLE.
inline namespace disabled {

class [[maybe_unused]] Scope {
 public:
  template <class... Args>
  explicit Scope(const Args&...) noexcept {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
};

class [[maybe_unused]] Range {
 public:
  template <class... Args>
  explicit Range(const Args&...) noexcept {}
  Range(Range&&) noexcept = default;
  Range& operator=(Range&&) noexcept = default;
  void End() noexcept {}
};

template <class... Args>
void Mark(const Args&...) noexcept {}
template <class Name, class Number>
void Counter(const Name&, const Number&) noexcept {}
template <class Name, class Bytes>
void TrackAlloc(const Name&, const void*, const Bytes&) noexcept {}
template <class Name>
void TrackFree(const Name&, const void*) noexcept {}
inline void Start() noexcept {}
inline void Stop() noexcept {}
inline bool Flush() noexcept { return false; }
template <class... Reason>
void Snapshot(const Reason&...) noexcept {}

}  // namespace disabled
}  // namespace gpuscope

#endif  // GPUSCOPE_DETAIL_DISABLED_H_
