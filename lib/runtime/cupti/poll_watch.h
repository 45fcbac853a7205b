// Records waits that are made by polling. A poll itself writes nothing: only the one that ends a
// wait takes a stack and writes a record.
#pragma once

#include <atomic>
#include <cstdint>

#include "absl/strings/string_view.h"
#include "runtime/cupti/call_table.h"

namespace gpuscope::runtime {

class PollWatch {
 public:
  // Whether the call polls an event or a stream.
  static bool CanWatch(const KnownCall& call);

  // For such a call, on entry and on return.
  void OnPoll(pb::CallDomain domain, absl::string_view name, const CUpti_CallbackData& call) const;
  // The calling thread makes a call that is no poll, and so is not waiting.
  static void OnOtherCall();
  // Forgets the waits of all threads, because their ends may have gone unseen.
  void Restart() { ++epoch_; }

 private:
  std::atomic<uint32_t> epoch_{0};
};

}  // namespace gpuscope::runtime
