// Keeps the graphs and fixes of several traces, so that a fix can be priced for a whole job once it
// is known which ranks belong together.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/collectives/log.h"
#include "tools/replay/job.h"

namespace gpuscope::analysis {

class JobReplays {
 public:
  // What to change in a replay.
  struct Change {
    std::map<uint32_t, replay::Edit> edits;                // by process
    std::optional<std::pair<uint32_t, uint32_t>> on_time;  // a process and a device: a straggler
  };

  // The prediction for a process and those that are replayed with it, and the likely outcome.
  struct Outcome {
    replay::Prediction prediction;
    double recurring_share = 0;
    // By process and task: its time on the critical path, with the lag before it.
    std::map<uint32_t, std::vector<double>> critical_ns;
  };

  // Keeps the graph if fewer than `max_tasks` would then be kept in all, and returns whether it
  // did.
  bool Keep(uint32_t process, std::shared_ptr<const replay::Graph> graph, size_t max_tasks);
  // Null if the graph was not kept.
  const replay::Graph* GraphOf(uint32_t process) const;

  // A job is replayed together if nearly all the collectives in each of its graphs are paired.
  void Join(const std::vector<collectives::Team>& teams);
  // The processes that are replayed with this one, and itself. Empty if it is replayed alone.
  const std::vector<uint32_t>& JobOf(uint32_t process) const;

  // The graph of `process` must have been kept.
  // The outcome has only `recurring_share` if that is under `min_share`.
  Outcome Predict(uint32_t process, const Change& change,
                  std::optional<double> min_share = {}) const;

 private:
  struct Job {
    std::vector<uint32_t> processes;
    std::vector<replay::JobCollective> collectives;
    replay::Schedule recorded;
  };

  std::map<uint32_t, std::shared_ptr<const replay::Graph>> graphs_;  // by process
  size_t tasks_ = 0;
  std::vector<Job> jobs_;
  std::map<uint32_t, size_t> job_of_process_;
};

}  // namespace gpuscope::analysis
