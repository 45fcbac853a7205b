#include "tools/analysis/charts/typical_span.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/algorithm/container.h"

namespace gpuscope::analysis {
namespace {

struct SpanGain {
  const replay::Span* span;
  double length_ns;
  double gain_ns;
};

// Keeps the spans whose `measure` is within a tenth of its median, each weighing as much as it
// gains.
void KeepNearMedian(double SpanGain::*measure, std::vector<SpanGain>& spans) {
  absl::c_sort(spans, [&](const auto& a, const auto& b) { return a.*measure < b.*measure; });
  double rest_ns = 0, median_ns = 0;
  for (const SpanGain& one : spans) rest_ns += one.span->weight * one.gain_ns / 2;
  for (const SpanGain& one : spans) {
    median_ns = one.*measure;
    rest_ns -= one.span->weight * one.gain_ns;
    if (rest_ns <= 0) break;
  }
  const auto is_far = [&](const SpanGain& one) {
    return std::abs(one.*measure - median_ns) > std::abs(median_ns) / 10;
  };
  spans.erase(std::remove_if(spans.begin(), spans.end(), is_far), spans.end());
}

// All the steps that lead up to `span` and follow it without a break.
ChosenSpan WithNeighbours(const replay::Graph& graph, const replay::Span* span) {
  const auto leads_to_next = [](const replay::Span* one) {
    return !one->is_prologue && one->end == (one + 1)->begin;
  };
  const replay::Span *first = span, *last = span;
  while (first != &graph.spans.front() && leads_to_next(first - 1)) --first;
  while (last != &graph.spans.back() && leads_to_next(last)) ++last;
  ChosenSpan all{*first, last->step};
  all.end = last->end;
  return all;
}

}  // namespace

std::optional<ChosenSpan> TypicalSpan(const replay::Graph& graph, const replay::Schedule& before,
                                      const replay::Schedule& after) {
  std::vector<SpanGain> spans, first_spans;
  for (const replay::Span& span : graph.spans) {
    const double length_ns = LengthNs(before, span), gain_ns = length_ns - LengthNs(after, span);
    if (gain_ns >= 1) (span.is_first ? first_spans : spans).push_back({&span, length_ns, gain_ns});
  }
  if (spans.empty()) spans.swap(first_spans);
  if (spans.empty()) return std::nullopt;
  KeepNearMedian(&SpanGain::gain_ns, spans);
  KeepNearMedian(&SpanGain::length_ns, spans);
  // A host that no longer waits runs ever further ahead, and has nothing left to do in a late step.
  const replay::Span* const span =
      absl::c_min_element(spans, [](auto& a, auto& b) { return a.span < b.span; })->span;
  if (LengthNs(after, *span) < 1) {
    const ChosenSpan all = WithNeighbours(graph, span);
    if (LengthNs(after, all) < LengthNs(before, all)) return all;
  }
  return ChosenSpan{*span, span->step};
}

}  // namespace gpuscope::analysis
