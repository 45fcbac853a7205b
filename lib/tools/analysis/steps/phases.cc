#include "tools/analysis/steps/phases.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/model/names.h"
#include "core/model/stacks.h"
#include "tools/analysis/steps/launches.h"
#include "tools/analysis/steps/names.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

// Steps beyond these limits join the phase with the most steps.
constexpr size_t kMaxPhases = 8;
constexpr size_t kMaxVariants = 256;

// The steps that run exactly the same operations.
struct Variant {
  uint32_t example = 0;  // its last step, which is the least likely to be warm-up
  size_t steps = 0;
  Phase phase;
  absl::flat_hash_map<uint64_t, uint32_t> shapes;  // of the example, by name hash
  uint32_t stack = 0;                              // of one of the example's launches
};

// By step: a hash of its operations.
std::vector<uint64_t> ContentsOfSteps(const model::Trace& trace, const Steps& steps,
                                      const std::vector<uint64_t>& name_hashes) {
  std::vector<uint64_t> contents(steps.all.size());
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    if (const uint32_t step = steps.OfOperation(trace, row); step != kNoRow)
      contents[step] += name_hashes[trace.records.operations[row].shape];
  }
  return contents;
}

// The commonest first. Steps that are cut off make no variant.
std::vector<Variant> ListVariants(const Steps& steps, const std::vector<uint64_t>& contents) {
  absl::flat_hash_map<uint64_t, std::pair<size_t, uint32_t>> counts;  // and the last step
  for (uint32_t step = 0; step < contents.size(); ++step) {
    if (!steps.all[step].whole) continue;
    auto& [count, last] = counts[contents[step]];
    ++count;
    last = step;
  }
  std::vector<std::pair<size_t, uint32_t>> sorted;
  sorted.reserve(counts.size());
  for (const auto& [content, count] : counts) sorted.push_back(count);
  absl::c_sort(sorted, std::greater<>());
  if (sorted.empty()) sorted.emplace_back(0, 0);
  std::vector<Variant> variants(std::min(sorted.size(), kMaxVariants));
  for (size_t i = 0; i < variants.size(); ++i)
    std::tie(variants[i].steps, variants[i].example) = sorted[i];
  return variants;
}

void MeasureExamples(const model::Trace& trace, const Steps& steps,
                     const std::vector<uint64_t>& name_hashes, std::vector<Variant>& variants) {
  std::vector<uint32_t> of_step(steps.all.size(), kNoRow);
  for (uint32_t i = 0; i < variants.size(); ++i) of_step[variants[i].example] = i;
  std::vector<absl::btree_map<uint64_t, Phase::Work>> work(variants.size());
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    const uint32_t step = steps.OfOperation(trace, row);
    if (step == kNoRow || of_step[step] == kNoRow) continue;
    const format::Operation& operation = trace.records.operations[row];
    const uint64_t hash = name_hashes[operation.shape];
    Phase::Work& sum = work[of_step[step]][hash];
    sum = {hash, sum.count + 1, sum.ns + static_cast<double>(operation.duration_ns)};
    Variant& variant = variants[of_step[step]];
    variant.shapes[hash] = operation.shape;
    if (const uint32_t call = trace.operation_call[row]; call != kNoRow && variant.stack == 0)
      variant.stack = trace.call_stack[call];
  }
  for (size_t i = 0; i < variants.size(); ++i) {
    for (const auto& [hash, sum] : work[i]) variants[i].phase.work.push_back(sum);
  }
}

// The share of `a`'s GPU time that goes to launches which `b` makes too.
double SharedTime(const Phase& a, const Phase& b) {
  double shared_ns = 0, total_ns = 0;
  auto other = b.work.begin();
  for (const Phase::Work& work : a.work) {
    while (other != b.work.end() && other->name_hash < work.name_hash) ++other;
    total_ns += work.ns;
    if (other != b.work.end() && other->name_hash == work.name_hash)
      shared_ns += work.ns * std::min(other->count / work.count, 1.0);
  }
  return total_ns > 0 ? shared_ns / total_ns : b.work.empty() ? 1 : 0;
}

struct PhaseNames {
  std::string role, function, kernel;
};

// A language model multiplies matrices by a vector for each token that it generates, and by a
// matrix for a prompt. The words are those of ggml's, cuBLAS's and FlashInfer's kernels.
PhaseNames NamesOf(const format::Records& records, const Variant& variant) {
  PhaseNames names;
  double generation_ns = 0, prompt_ns = 0, longest_ns = -1;
  for (const Phase::Work& work : variant.phase.work) {
    const std::string name =
        model::OperationName(records, records.shapes[variant.shapes.at(work.name_hash)]);
    if (ContainsAny(name, {"mul_mat_vec", "gemv", "decode"})) {
      generation_ns += work.ns;
    } else if (ContainsAny(name, {"mul_mat", "gemm", "prefill"})) {
      prompt_ns += work.ns;
    }
    if (work.ns > longest_ns) std::tie(longest_ns, names.kernel) = std::pair(work.ns, name);
  }
  if (generation_ns != prompt_ns) names.role = generation_ns > prompt_ns ? "generation" : "prompt";
  if (names.kernel.empty()) names.kernel = "no GPU work";
  names.function = std::string(
      records.strings[records.stacks[model::BlamedFrame(records, variant.stack)].function]);
  return names;
}

// Each kind of name is used only if it tells the phases apart.
void NamePhases(const std::vector<PhaseNames>& names, std::vector<Phase>& phases) {
  absl::flat_hash_set<absl::string_view> roles, functions;
  for (const PhaseNames& one : names) {
    roles.insert(one.role);
    functions.insert(one.function);
  }
  const bool has_roles = roles.contains("prompt") && roles.contains("generation");
  const bool has_functions =
      names.size() > 1 && functions.size() == names.size() && !functions.contains("");
  for (size_t i = 0; i < names.size(); ++i) {
    phases[i].name = has_roles && !names[i].role.empty() ? names[i].role
                     : has_functions                     ? names[i].function
                                                         : names[i].kernel;
  }
}

}  // namespace

bool AreOnePhase(const Phase& a, const Phase& b) {
  constexpr double kMinSharedTime = 0.6;
  return std::max(SharedTime(a, b), SharedTime(b, a)) >= kMinSharedTime;
}

void FindPhases(const model::Trace& trace, Steps& steps) {
  if (steps.all.empty()) return;
  const std::vector<uint64_t> name_hashes = NameHashesOfShapes(trace.records);
  const std::vector<uint64_t> contents = ContentsOfSteps(trace, steps, name_hashes);
  std::vector<Variant> variants = ListVariants(steps, contents);
  MeasureExamples(trace, steps, name_hashes, variants);

  std::vector<const Variant*> founders;  // the commonest variant of each phase
  absl::flat_hash_map<uint64_t, size_t> founder_of_content;
  for (const Variant& variant : variants) {
    auto founder =
        static_cast<size_t>(absl::c_find_if(founders,
                                            [&](const Variant* other) {
                                              return AreOnePhase(variant.phase, other->phase);
                                            }) -
                            founders.begin());
    if (founder == kMaxPhases) founder = 0;
    if (founder == founders.size()) founders.push_back(&variant);
    founder_of_content[contents[variant.example]] = founder;
  }
  std::vector<uint32_t> phase_of_founder(founders.size(), kNoRow);
  std::vector<PhaseNames> names;
  for (size_t step = 0; step < steps.all.size(); ++step) {
    const auto known = founder_of_content.find(contents[step]);
    const size_t founder = known == founder_of_content.end() ? 0 : known->second;
    if (phase_of_founder[founder] == kNoRow) {
      phase_of_founder[founder] = static_cast<uint32_t>(steps.phases.size());
      steps.phases.push_back(founders[founder]->phase);
      names.push_back(NamesOf(trace.records, *founders[founder]));
    }
    steps.all[step].phase = static_cast<uint8_t>(phase_of_founder[founder]);
  }
  NamePhases(names, steps.phases);
}

}  // namespace gpuscope::analysis
