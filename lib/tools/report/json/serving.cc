// JSON for load, the slowest steps, requests and fleets.
#include "tools/report/json/parts.h"
#include "tools/report/json/sections.h"
#include "tools/report/serving_wording.h"

namespace gpuscope::report {
namespace {

Json TailGroupJson(const analysis::TailGroup& group) {
  Json row = SlowCauseJson(group.cause);
  row.update({{"count", group.count},
              {"mean_ns", group.mean_step_ns},
              {"max_ns", group.max_step_ns},
              {"lost_ns", group.lost_ns},
              {"p99_without_ns", group.p99_without_ns},
              {"max_without_ns", group.max_without_ns}});
  return row;
}

Json LatenciesJson(const analysis::Latencies& times) {
  if (times.count == 0) return {};
  return {{"count", times.count},
          {"p50_ns", times.p50_ns},
          {"p99_ns", times.p99_ns},
          {"max_ns", times.max_ns},
          {"worst_request", Text(times.worst_request)}};
}

Json TokenGapJson(const analysis::TokenGap& gap, const std::string& id) {
  Json row = {{"token", gap.token},
              {"start_ns", gap.start_ns},
              {"duration_ns", gap.ns},
              {"steps", gap.steps}};
  row.update(SlowCauseJson(gap.cause.value_or(analysis::SlowCause())));
  if (!gap.cause) row.update({{"cause", nullptr}, {"requests", List(gap.requests, Text)}});
  row["message"] = Text(GapText(gap, id));
  return row;
}

}  // namespace

Json SlowCauseJson(const analysis::SlowCause& cause) {
  const bool is_load = !cause.argument.empty();
  return {{"cause", Text(analysis::SlowCauseName(cause.kind))},
          {"message", Text(CauseText(cause))},
          {"scope", Text(cause.part.scope)},
          {"name", TextOrNull(cause.part.name)},
          {"stack", StackJson(cause.part.stack)},
          {"argument", TextOrNull(cause.argument)},
          {"min_value", is_load ? Json(cause.least) : Json()},
          {"max_value", is_load ? Json(cause.most) : Json()},
          {"requests", List(cause.requests, Text)}};
}

Json LoadJson(const analysis::LoadSummary& load) {
  if (load.terms.empty()) return {};
  const auto term = [](const analysis::LoadSummary::Term& row) {
    return Json{{"argument", Text(row.argument)},
                {"ns_per_unit", row.ns_per_unit},
                {"saved_at_zero_ns", replay::RoundNs(row.saved_at_zero_ns)},
                {"min", row.least},
                {"median", row.median},
                {"max", row.most}};
  };
  const std::optional<analysis::Cliff>& cliff = load.cliff;
  return {{"message", Text(LoadText(load))},
          {"base_ns", replay::RoundNs(load.base_ns)},
          {"terms", List(load.terms, term)},
          {"cliff", cliff ? Json{{"argument", Text(cliff->argument)},
                                 {"below", cliff->below},
                                 {"above", cliff->above},
                                 {"jump_ns", cliff->ns},
                                 {"steps", cliff->steps}}
                          : Json()},
          {"median_error", load.median_error}};
}

Json TailJson(const analysis::Tail& tail) {
  if (tail.steps == 0) return {};
  return {{"steps", tail.steps},
          {"p50_ns", tail.p50_ns},
          {"p99_ns", tail.p99_ns},
          {"max_ns", tail.max_ns},
          {"slow_above_ns", tail.slow_above_ns},
          {"slow_steps", tail.slow_steps},
          {"causes", List(tail.groups, TailGroupJson)}};
}

Json RequestsJson(const analysis::RequestSummary& requests) {
  if (requests.count == 0) return {};
  return {{"count", requests.count},
          {"queued", LatenciesJson(requests.queued)},
          {"first_token", LatenciesJson(requests.first_token)},
          {"between_tokens", LatenciesJson(requests.between_tokens)},
          {"total", LatenciesJson(requests.total)}};
}

Json RequestStoryJson(const std::optional<analysis::RequestStory>& story) {
  if (!story) return {};
  const auto argument = [](const auto& row) {
    return Json{{"key", Text(row.first)}, {"value", Text(row.second)}};
  };
  Json delay;
  if (story->first_token_cause) {
    delay = SlowCauseJson(*story->first_token_cause);
    delay["message"] = Text(DelayText(*story->first_token_cause, story->id));
  }
  return {
      {"id", Text(story->id)},
      {"process", story->process},
      {"namesakes", story->namesakes},
      {"arguments", List(story->arguments, argument)},
      {"arrival_ns", story->arrival_ns},
      {"queued_ns", OrNull(story->queued_ns)},
      {"first_token_ns", OrNull(story->first_token_ns)},
      {"first_token_delay", std::move(delay)},
      {"total_ns", OrNull(story->total_ns)},
      {"tokens", story->tokens},
      {"median_gap_ns", OrNull(story->usual_gap_ns)},
      {"gaps", List(story->gaps, [&](const auto& gap) { return TokenGapJson(gap, story->id); })}};
}

Json FleetJson(const analysis::Fleet& fleet) {
  if (fleet.members.empty()) return {};
  const auto member = [](const analysis::FleetMember& row) {
    return Json{{"process", row.process},
                {"name", Text(row.name)},
                {"steps", row.steps},
                {"p50_ns", row.p50_ns},
                {"p99_ns", row.p99_ns},
                {"stall_share", row.stall_share},
                {"time_ratio", row.ratio},
                {"odd", row.odd.has_value()},
                {"cause", row.odd && row.odd->cause ? SlowCauseJson(*row.odd->cause) : Json()}};
  };
  return {{"arguments", List(fleet.arguments, Text)}, {"ranking", List(fleet.members, member)}};
}

}  // namespace gpuscope::report
