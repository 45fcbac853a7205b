// Ranks processes that run one program by the time of their steps at equal load, and finds the odd
// ones.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/model/load_fit.h"
#include "tools/analysis/serving/step_explainer.h"
#include "tools/analysis/serving/tail.h"

namespace gpuscope::analysis {

struct FleetMember {
  uint32_t process = 0;
  std::string name;
  uint64_t steps = 0;
  int64_t p50_ns = 0, p99_ns = 0;
  double ratio = 1;  // of its steps' time to the median process's at equal load, stalls included
  double stall_share = 0;  // of its time, lost in slow steps that load does not explain
  std::optional<evidence::OddProcess> odd;
};

struct Fleet {
  std::vector<FleetMember> members;    // the slowest first; empty unless there are several
  std::vector<std::string> arguments;  // by which the loads were made equal
};

// Keeps a bounded sample of each process's steps.
class FleetBuilder {
 public:
  void Add(StepExplainer& explainer, const Tail& tail);
  // Only the largest set of processes with one program and one kind of step is ranked.
  Fleet Finish();

 private:
  struct SampledParts {
    size_t step = 0;        // a position in `times_ns`
    std::vector<float> ns;  // by position in `parts`
  };
  struct Profile {
    // The part's time in the sampled step whose expected time is nearest to `load_ns`.
    double NsAtLoad(const PartChange& part, double load_ns) const;

    FleetMember member;
    std::vector<double> times_ns;
    std::map<std::string, model::LoadColumn> loads;
    std::vector<PartChange> parts;  // the costliest
    std::vector<SampledParts> samples;
    std::optional<TailGroup> stall;  // that lost the most time
    double steady_ns = 0;
    // Set by Finish.
    std::vector<double> expected_ns;
    double median_ratio = 1, usual_ratio = 1;  // the second is a mean, without rare stalls
  };
  using Profiles = std::vector<Profile>;

  static void SampleParts(StepExplainer& explainer, const std::vector<uint32_t>& steps,
                          Profile& profile);
  static std::vector<std::string> ExpectTimes(Profiles& profiles);
  static std::optional<SlowCause> PartThatGrew(const Profile& odd, const Profiles& profiles);
  static void MarkOddOnes(Profiles& profiles, bool knows_load);

  std::map<std::pair<std::string, std::string>, Profiles> by_kind_;  // program and step
};

}  // namespace gpuscope::analysis
