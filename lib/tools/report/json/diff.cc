// The JSON form of `gpuscope diff`.
#include "tools/report/diff_report.h"
#include "tools/report/json/parts.h"

namespace gpuscope::report {
namespace {

constexpr int kDiffSchema = 1;

Json DescribeCause(const diff::Cause& cause) {
  return {{"kind", cause.kind},
          {"name", Text(cause.name)},
          {"scope", Text(cause.scope)},
          {"delta_ns", cause.delta_ns},
          {"before_ns", diff::RoundedNs(cause.before.ns)},
          {"after_ns", diff::RoundedNs(cause.after.ns)},
          {"before_count", cause.before.count},
          {"after_count", cause.after.count}};
}

Json DescribeSide(const diff::SampleSize& sample_size, double time_ns) {
  return {{"time_ns", diff::RoundedNs(time_ns)},
          {"runs", sample_size.runs},
          {"units", sample_size.units}};
}

Json DescribeComparison(const diff::Comparison& comparison) {
  static constexpr const char* kBases[diff::kBasisCount] = {"steps", "sequence", "whole_run"};
  const diff::Ratio& ratio = comparison.ratio;
  return {
      {"verdict", Text(diff::VerdictName(comparison.verdict))},
      {"reason", TextOrNull(comparison.reason)},
      {"time_ratio", ratio.value},
      {"interval", ratio.spread ? Json::array({ratio.low(), ratio.high()}) : Json()},
      {"whole_run_ratio", comparison.whole_run_ratio ? Json(*comparison.whole_run_ratio) : Json()},
      {"basis", kBases[static_cast<size_t>(comparison.basis)]},
      {"step", comparison.step.IsMarked() ? Text(comparison.step.name) : Json()},
      {"trimmed", comparison.averaging == diff::Averaging::kTypical},
      {"by", comparison.choice.by ? Text(*comparison.choice.by) : Json()},
      {"also_levelled", List(comparison.also_levelled, Text)},
      {"percentile", comparison.choice.percentile ? Json(*comparison.choice.percentile) : Json()},
      {"before", DescribeSide(comparison.before, ratio.before_ns)},
      {"after", DescribeSide(comparison.after, ratio.after_ns)},
      {"delta_ns", comparison.delta_ns()},
      {"warnings", List(comparison.warnings, Text)},
      {"unreadable_files", UnreadableFilesJson(comparison.unreadable_files)},
      {"causes", List(comparison.causes, DescribeCause)}};
}

Json DescribeModel(const diff::Model& model) {
  Json row = {
      {"name", Text(model.name)}, {"speed_ratio", model.speed()}, {"status", Text(model.Status())}};
  row.update(DescribeComparison(model.comparison));
  return row;
}

Json DescribeGroup(const diff::ModelGroup& group) {
  const auto describe = [](const diff::SharedCause& cause) {
    return Json{{"kind", cause.kind}, {"name", Text(cause.name)}};
  };
  return {{"causes", List(group.causes, describe)}, {"models", List(group.models, Text)}};
}

Json DescribeUnreadable(const diff::UnreadableModel& row) {
  return {{"name", Text(row.model)}, {"error", Text(row.error)}};
}

}  // namespace

std::string DiffJson(const diff::Comparison& comparison) {
  Json report = {{"schema", kDiffSchema}};
  report.update(DescribeComparison(comparison));
  return Serialize(report);
}

std::string DiffJson(const diff::Suite& suite) {
  return Serialize({{"schema", kDiffSchema},
                    {"groups", List(suite.groups, DescribeGroup)},
                    {"models", List(suite.models, DescribeModel)},
                    {"only_before", List(suite.only_before, Text)},
                    {"only_after", List(suite.only_after, Text)},
                    {"unreadable", List(suite.unreadable, DescribeUnreadable)}});
}

}  // namespace gpuscope::report
