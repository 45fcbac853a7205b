// Answers what a step would take after some changes, over one trace or the ranks of a job.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/analysis/summary.h"
#include "tools/analysis/whatif/request.h"

namespace gpuscope::analysis {

// The tasks of one name in one scope, on the critical path.
struct CriticalPart {
  enum class Kind : uint8_t {
    kHostCode,
    kHandOver,
    kCall,
    kKernel,
    kCopy,
    kCommunication,
    kHostFunction,
    kUnknown
  };

  Kind kind = Kind::kHostCode;
  std::string name;
  std::string scope;  // a path
  int64_t ns = 0;     // of the predicted step
  double share = 0;
};

struct WhatIf {
  struct Edit {
    EditRequest request;
    RequestMatch match;
  };

  std::vector<Edit> edits;
  std::vector<std::pair<size_t, Finding>> fixes;  // each with its number in the report
  uint32_t process = 0;                           // that the prediction is for
  size_t ranks = 1;                               // that were replayed together
  replay::Prediction prediction;
  std::vector<CriticalPart> critical_path;  // after the changes, longest first
  bool is_sample = false;
  bool has_guessed_edges = false;
  bool has_python_stacks = false;
  bool has_collectives = false;
};

class WhatIfBuilder {
 public:
  // All that the traces' graphs may hold together, which is about a gigabyte.
  static constexpr size_t kMaxTasks = 8'000'000;

  explicit WhatIfBuilder(const std::vector<EditRequest>& requests);

  // Call it for each trace, from a SummaryBuilder that keeps all replays.
  void Add(const Pricer& pricer);
  // `fixes` are numbers of findings, from 1.
  absl::StatusOr<WhatIf> Finish(const Summary& summary, const FixLog& log,
                                const std::vector<size_t>& fixes) &&;

 private:
  struct Process {
    std::vector<uint32_t> labels;  // by task: a position in `parts_`
    bool has_python_stacks = false;
  };

  uint32_t LabelOf(const Pricer& pricer, const replay::Task& task);
  void SumCriticalPath(const JobReplays& jobs, const JobReplays::Outcome& outcome);

  WhatIf result_;
  JobReplays::Change change_;
  std::vector<Process> processes_;
  size_t tasks_ = 0;
  std::vector<CriticalPart> parts_;
  std::map<std::tuple<CriticalPart::Kind, std::string, std::string>, uint32_t> labels_;
};

}  // namespace gpuscope::analysis
