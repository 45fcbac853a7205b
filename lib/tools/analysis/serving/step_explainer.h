// Says why one step took longer than the typical step. The tail, a request's story and the snapshot
// of a slow step all ask here.
//
// The step's time is divided into parts, which are set against those of steps of the median time.
// What the GPU's work grew by is load, as far as the arguments or the grids account for it, and
// otherwise a slow kernel. What the rest grew by is the host's. The largest of the three decides.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "tools/analysis/breakdown/compare_parts.h"
#include "tools/analysis/breakdown/slow_cause.h"
#include "tools/analysis/serving/graph_misses.h"
#include "tools/analysis/serving/load.h"
#include "tools/analysis/serving/step_work.h"

namespace gpuscope::analysis {

struct SlowStep {
  Occurrence time;
  SlowCause cause;
  int64_t ns = 0;  // that the cause added to the step
};

// Everything but the public members is computed when it is first needed.
class StepExplainer {
 public:
  // `wanted` is an argument to keep even if the steps have very many.
  explicit StepExplainer(const AnalysisContext& source, absl::string_view wanted = {})
      : context(source),
        loads(source.trace, source.steps, wanted),
        misses(FindGraphMisses(source)) {}

  // There must be a steady step. With `beyond_load`, the cause is never that it had more to do.
  SlowStep Explain(uint32_t step, bool beyond_load = false);
  // All the step's parts, against those of the steps that are nearest to it in load.
  SlowRun CompareAtEqualLoad(uint32_t step);
  // The same, against the steps just below the cliff.
  SlowRun CompareAcross(const Cliff& cliff, uint32_t step);
  void AddParts(uint32_t step, PartTotals& parts);
  StepWork& work();

  const AnalysisContext& context;
  const StepLoads loads;
  const GraphMisses misses;

 private:
  // The mean of some steps of about the median time.
  struct Typical {
    PartTotals parts;
    double gpu_ns = 0, host_ns = 0;
    double usual_work_ns = 0;
  };
  struct Pauses {
    model::IntervalSet loading, collecting;
    absl::flat_hash_set<uint32_t> first_launches;
    int64_t longest_off_cpu_ns = 0;
  };
  using KeyedPart = PartTotals::value_type;

  SlowRun Compare(uint32_t step, std::vector<uint32_t> others);
  const Typical& typical();
  const Pauses& pauses();
  double LoadNs(uint32_t step) const;
  const KeyedPart* GrewMost(const PartTotals& parts, bool on_gpu);
  void DescribeGrowth(const KeyedPart* part, SlowCause& cause);
  void BlameWork(uint32_t step, const KeyedPart* part, double work_ns, SlowCause& cause);
  bool BlameSlowKernel(uint32_t step, double ns, SlowCause& cause);
  void BlameHost(uint32_t step, const KeyedPart& part, SlowStep& slow);
  int64_t OffCpuNs(const Occurrence& time);
  bool LoadsCode(const KeyedPart& part);

  std::optional<StepWork> work_;
  std::optional<Typical> typical_;
  std::optional<Pauses> pauses_;
  std::map<uint32_t, ThreadTimeSplitter> splitters_;  // by device
};

}  // namespace gpuscope::analysis
