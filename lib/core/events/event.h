// An event: a host record that carries text or arguments, and its layout in a block.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "gpuscope/c_api.h"

namespace gpuscope::events {

// All the text of one event; a small memory budget allows less. No one text takes over half.
inline constexpr size_t kMaxEventTextBytes = 512 << 10;
inline constexpr size_t kMaxArguments = 64;

// As the stream of a kLaunch, one that is not known. As that of a kWaitReturned, all of them.
inline constexpr uint64_t kAnyStream = UINT64_MAX;

// What a graph node runs.
enum class NodeWork : uint8_t {
  kOperation,
  kNone,        // nothing that has a record, as with an event or a host function
  kOtherGraph,  // a child graph, or the body of a condition
};

// Beside each kind: what Event::id, value and extra hold. Crash files hold these numbers.
enum class EventKind : uint8_t {
  kScopeBegin,
  kPush,        // token
  kRangeBegin,  // range id
  kMark,
  kCounter,          // -, the bits of a double
  kThreadName,       // thread
  kTrackAlloc,       // address, bytes, stack
  kTrackFree,        // address
  kVmmCreate,        // handle, bytes, device
  kVmmCreateOnHost,  // handle, bytes
  kVmmRetain,        // handle
  kVmmRelease,       // handle
  kVmmMap,           // handle, bytes, address
  kVmmUnmap,         // -, bytes, address
  // These and kGraphEdge* have, as `line`, how many of them the process has dropped so far.
  kGraphNodeCreated,    // node, -, NodeWork
  kGraphNodeCloned,     // node, the original node
  kGraphNodeDestroyed,  // node
  kCallStack,           // pb::CallDomain, cuda_api::CallRole, stack; named if a kCallEnd follows
  kCallEnd,
  // Only for a crash file. A launch has its kernel as `name`, its call as `file`, and its
  // pb::CallDomain as `line`.
  kLaunch,          // stream, context, device
  kLaunchReturned,  // -, its result
  kWaitReturned,    // stream, context, the ticks at which the wait began

  kGraphCreated,
  kGraphUpdated,  // the executable graph, the graph that it was updated from; 0 if unknown

  kLaunchStack,  // -, -, stack
  // The ticks at its start, those at its end, stack. It has its call as `name`, and its number of
  // polls as `line`.
  kPollRun,
  kGraphEdgeCreated,    // the two nodes
  kGraphEdgeDestroyed,  // one of its nodes
};

// Layout: this header, the name, the file, then each argument's header, key and text.
struct EventHeader {
  uint64_t ticks = 0;
  uint64_t id = 0;
  uint64_t value = 0;
  uint64_t extra = 0;
  uint32_t correlation = 0;
  uint32_t name_id = 0;    // in the NameTable; stands for name, file and line
  uint32_t domain_id = 0;  // in the NameTable
  uint32_t line = 0;
  uint32_t name_bytes = 0;
  uint16_t file_bytes = 0;
  uint8_t argument_count = 0;
  EventKind kind = EventKind::kMark;
};

struct ArgumentHeader {
  uint64_t value;  // for text, its size
  uint32_t key_bytes;
  uint32_t type;  // GPUSCOPE_ARG_*
};

// An event to be written. It owns nothing.
struct Event : EventHeader {
  explicit Event(EventKind event_kind) { kind = event_kind; }

  absl::string_view name;
  absl::string_view file;
  absl::Span<const gpuscope_arg> arguments;
};

inline absl::string_view View(gpuscope_text text) {
  return text.data == nullptr ? absl::string_view() : absl::string_view(text.data, text.size);
}

// Passes the event's bytes to `put(data, size)`, piece by piece. Returns false if text or arguments
// were truncated.
template <class Put>
bool Serialize(const Event& event, size_t max_text_bytes, Put put) {
  bool complete = event.arguments.size() <= kMaxArguments;
  size_t remaining_bytes = max_text_bytes;
  const auto truncated = [&](absl::string_view text, size_t max_bytes = SIZE_MAX) {
    const size_t size = std::min({text.size(), max_bytes, max_text_bytes / 2, remaining_bytes});
    complete &= size == text.size();
    remaining_bytes -= size;
    return text.substr(0, size);
  };
  const absl::string_view name = truncated(event.name);
  const absl::string_view file = truncated(event.file, UINT16_MAX);
  const auto arguments = event.arguments.subspan(0, kMaxArguments);
  EventHeader header = event;
  header.name_bytes = static_cast<uint32_t>(name.size());
  header.file_bytes = static_cast<uint16_t>(file.size());
  header.argument_count = static_cast<uint8_t>(arguments.size());
  put(&header, sizeof header);
  put(name.data(), name.size());
  put(file.data(), file.size());
  for (const gpuscope_arg& argument : arguments) {
    const absl::string_view key = truncated(View(argument.key));
    ArgumentHeader fixed{0, static_cast<uint32_t>(key.size()), argument.type};
    absl::string_view text;
    if (argument.type == GPUSCOPE_ARG_TEXT) {
      text = truncated(View(argument.value.as_text));
      fixed.value = text.size();
    } else {
      std::memcpy(&fixed.value, &argument.value, sizeof fixed.value);
    }
    put(&fixed, sizeof fixed);
    put(key.data(), key.size());
    put(text.data(), text.size());
  }
  return complete;
}

// Removes up to `size` bytes from the front of `rest`, and returns them.
inline absl::string_view TakeText(absl::string_view& rest, size_t size) {
  const absl::string_view text = rest.substr(0, size);
  rest.remove_prefix(text.size());
  return text;
}

template <class Fixed>
Fixed TakeFixed(absl::string_view& rest) {
  Fixed fixed{};
  const absl::string_view raw = TakeText(rest, sizeof fixed);
  if (raw.size() == sizeof fixed) std::memcpy(&fixed, raw.data(), sizeof fixed);
  return fixed;
}

struct ArgumentView {
  absl::string_view key;
  uint32_t type;
  uint64_t value;
  absl::string_view text;
};

inline ArgumentView TakeArgument(absl::string_view& rest) {
  const auto fixed = TakeFixed<ArgumentHeader>(rest);
  const absl::string_view key = TakeText(rest, fixed.key_bytes);
  return {key, fixed.type, fixed.value,
          TakeText(rest, fixed.type == GPUSCOPE_ARG_TEXT ? fixed.value : 0)};
}

// An event being read. It points into the bytes that it was made from.
class EventView : public EventHeader {
 public:
  explicit EventView(absl::string_view bytes) : bytes_(bytes), arguments_(bytes) {
    static_cast<EventHeader&>(*this) = TakeFixed<EventHeader>(arguments_);
    name = TakeText(arguments_, name_bytes);
    file = TakeText(arguments_, file_bytes);
  }

  // Calls `visit` with the ArgumentView of each argument.
  template <class Visitor>
  void ForEachArgument(Visitor visit) const {
    absl::string_view rest = arguments_;
    for (size_t i = 0; i < argument_count; ++i) visit(TakeArgument(rest));
  }

  absl::string_view bytes() const { return bytes_; }
  // Exactly the bytes of the arguments, for TakeArgument.
  absl::string_view ArgumentBytes() const {
    absl::string_view rest = arguments_;
    for (size_t i = 0; i < argument_count; ++i) TakeArgument(rest);
    return arguments_.substr(0, arguments_.size() - rest.size());
  }

  absl::string_view name;
  absl::string_view file;

 private:
  absl::string_view bytes_;
  absl::string_view arguments_;
};

}  // namespace gpuscope::events
