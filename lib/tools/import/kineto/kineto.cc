#include "tools/import/kineto/kineto.h"

#include <iterator>
#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/format/copier.h"
#include "tools/import/device_limit.h"
#include "tools/import/json/decimal.h"
#include "tools/import/json/splitter.h"
#include "tools/import/kineto/header.h"
#include "tools/import/kineto/rows.h"
#include "tools/import/missing/missing_work.h"

namespace gpuscope::import {
namespace {

using RecordsByPid = std::map<uint32_t, ImportedRecords>;
constexpr uint32_t kNoPid = UINT32_MAX;
constexpr absl::string_view kHowToTraceCuda =
    "activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]";

// Spots flow events (a viewer's arrows) without parsing them. They are up to half of a file's
// events, and only repeat what the correlation ids say. A damaged flow event that has swallowed the
// next event holds a '{'; it is left to the parser, so that the damage can be counted.
bool IsFlowEvent(absl::string_view event) {
  const absl::string_view members = absl::StripLeadingAsciiWhitespace(event.substr(1));
  return (absl::StartsWith(members, R"("ph": "s",)") ||
          absl::StartsWith(members, R"("ph": "f",)")) &&
         !absl::StrContains(members, '{');
}

// Groups events by pid. GPUs and processes are kept apart, because a GPU's pid is its index, which
// can equal the pid of a process.
class EventGrouper {
 public:
  absl::Status Add(absl::string_view text) {
    if (IsFlowEvent(text)) return absl::OkStatus();
    const JsonObject* event = parser_.Parse(text);
    if (event == nullptr) {
      ++malformed_;
      return absl::OkStatus();
    }
    const Category category = CategoryOf(event->fields);
    if (category == Category::kOther) return absl::OkStatus();
    if (++events_ > kMaxEvents || hosts_.size() > kMaxProcesses) return TooManyEvents();
    if (gpus_.size() > kMaxDevices) return TooManyDevices();
    const uint32_t pid = IdOf(event->fields.Text("pid"));
    if (IsOnGpu(category)) {
      gpus_[pid].Add(category, *event, 0);
    } else {
      hosts_[pid].Add(category, *event, IdOf(event->fields.Text("tid")));
    }
    return absl::OkStatus();
  }

  uint64_t malformed() const { return malformed_; }
  RecordsByPid TakeHosts() { return Finish(std::move(hosts_)); }
  RecordsByPid TakeGpus() { return Finish(std::move(gpus_)); }

 private:
  static RecordsByPid Finish(std::map<uint32_t, KinetoRows>&& rows) {
    RecordsByPid by_pid;
    for (auto& [pid, of_pid] : rows) by_pid[pid] = std::move(of_pid).Finish();
    return by_pid;
  }

  // Ids may be numbers, numbers in quotes, or names.
  uint32_t IdOf(absl::string_view text) {
    constexpr uint32_t kAboveAnyPid = 1 << 23;
    if (const std::optional<int64_t> id = ParseDecimal(text)) return static_cast<uint32_t>(*id);
    return kAboveAnyPid + named_ids_.Intern(text);
  }

  JsonParser parser_;
  std::map<uint32_t, KinetoRows> hosts_, gpus_;
  format::StringTable named_ids_;
  uint64_t events_ = 0;
  uint64_t malformed_ = 0;
};

void MergeRecords(ImportedRecords from, ImportedRecords& into) {
  format::CopyAll(from.records, into.records);
  absl::c_copy(from.untimed_operations, std::back_inserter(into.untimed_operations));
  for (const pb::LossTotal& loss : from.state.losses()) into.AddLoss(loss.reason(), loss.count());
}

// Merges the pids that are not real processes into the busiest process. PyTorch puts some of a
// process's events under pid 0 or -1, and names tracks that have no events.
void MergeStrayPids(RecordsByPid& hosts, const KinetoHeader& header) {
  const auto event_count = [](const RecordsByPid::value_type& host) {
    return host.second.records.calls.size() + host.second.records.scopes.size();
  };
  if (hosts.empty()) hosts[0];
  const auto busiest =
      absl::c_max_element(hosts, [&](auto& a, auto& b) { return event_count(a) < event_count(b); });
  for (auto host = hosts.begin(); host != hosts.end();) {
    const bool is_real = header.processes.contains(host->first) ||
                         !host->second.records.calls.empty() ||
                         (event_count(*host) > 0 && host->first != 0 && host->first != kNoPid);
    if (is_real || host == busiest) {
      ++host;
      continue;
    }
    host->second.records.threads.clear();
    MergeRecords(std::move(host->second), busiest->second);
    host = hosts.erase(host);
  }
}

// Maps each correlation id to the pid that made the call, or to kNoPid if several pids use the id.
absl::flat_hash_map<uint64_t, uint32_t> IndexCallers(const RecordsByPid& hosts) {
  absl::flat_hash_map<uint64_t, uint32_t> callers;
  for (const auto& [pid, host] : hosts) {
    for (const format::Call& call : host.records.calls) {
      uint32_t& caller = callers.try_emplace(call.correlation, pid).first->second;
      if (caller != pid) caller = kNoPid;
    }
  }
  return callers;
}

// Returns the pid that launched the work of `gpu`, or `fallback` if no call matches that work.
// Fails if the launcher is ambiguous.
absl::StatusOr<uint32_t> LauncherOf(const ImportedRecords& gpu, uint32_t fallback,
                                    const absl::flat_hash_map<uint64_t, uint32_t>& callers) {
  std::optional<uint32_t> launcher;
  bool is_ambiguous = false;
  for (const format::Operation& operation : gpu.records.operations) {
    const auto caller = callers.find(operation.correlation);
    if (caller == callers.end()) continue;
    is_ambiguous |= caller->second == kNoPid;
    if (caller->second == kNoPid) continue;
    if (launcher.value_or(caller->second) != caller->second) {
      launcher.reset();
      is_ambiguous = true;
      break;
    }
    launcher = caller->second;
  }
  if (launcher || !is_ambiguous) return launcher.value_or(fallback);
  return absl::InvalidArgumentError(
      "it merges several processes, and does not say whose GPU work is whose; give the files that "
      "it was made from");
}

absl::Status MergeGpusIntoProcesses(RecordsByPid&& gpus, RecordsByPid& hosts,
                                    const KinetoHeader& header) {
  absl::flat_hash_map<uint64_t, uint32_t> callers;
  if (hosts.size() > 1 && header.gpu_owners.empty()) callers = IndexCallers(hosts);
  for (auto& [pid, gpu] : gpus) {
    const auto stated = header.gpu_owners.find(pid);
    const absl::StatusOr<uint32_t> owner = stated != header.gpu_owners.end()
                                               ? stated->second
                                               : LauncherOf(gpu, hosts.begin()->first, callers);
    if (!owner.ok()) return owner.status();
    MergeRecords(std::move(gpu), hosts[*owner]);
  }
  return absl::OkStatus();
}

// The devices that the file's header lists.
class ListedDevices {
 public:
  explicit ListedDevices(const pb::State& state) {
    for (const pb::Device& device : state.devices()) {
      by_index_[device.index()] = &device;
      if (device.name() != state.devices(0).name()) are_alike_ = false;
    }
  }

  // On ROCm, events number a GPU among all processors, CPUs included, and so can have an index that
  // is not listed. If the listed devices are alike, any of them describes it. Null if none does.
  const pb::Device* Find(uint32_t index) const {
    if (const auto found = by_index_.find(index); found != by_index_.end()) return found->second;
    return are_alike_ && !by_index_.empty() ? by_index_.begin()->second : nullptr;
  }

 private:
  std::map<uint32_t, const pb::Device*> by_index_;
  bool are_alike_ = true;
};

// Copies only the devices that the process used, since a file can have thousands of each.
void AddUsedDevices(const ListedDevices& devices, ImportedRecords& imported) {
  absl::btree_set<uint32_t> used;
  for (uint32_t id = 0; id < imported.records.shapes.size(); ++id)
    used.insert(imported.records.shapes[id].device);
  imported.state.clear_devices();
  for (const uint32_t index : used) {
    if (const pb::Device* const device = devices.Find(index))
      (*imported.state.add_devices() = *device).set_index(index);
  }
}

void DescribeProcess(uint32_t pid, const KinetoHeader& header, const ListedDevices& devices,
                     bool is_only_process, ImportedRecords& imported) {
  pb::State& state = imported.state;
  state.set_imported_from(header.written_by_gpuscope ? "gpuscope JSON" : "PyTorch");
  *state.mutable_cupti() = header.state.cupti();
  if (const auto stated = header.processes.find(pid); stated != header.processes.end()) {
    state.clear_process();
    return state.MergeFrom(stated->second);
  }
  AddUsedDevices(devices, imported);
  pb::Process& process = *state.mutable_process();
  if (is_only_process) process.MergeFrom(header.state.process());
  process.set_pid(pid);
  if (process.program().empty()) process.set_program("process");
}

absl::Status NoEventsError(const JsonOutline& outline, uint64_t malformed,
                           const Diagnostics& diagnostics) {
  if (malformed > 0) return absl::InvalidArgumentError("the JSON of its events is malformed");
  if (outline.cut_short || outline.is_open)
    return absl::DataLossError("its JSON is cut short before the first event");
  if (!outline.has_events)
    return absl::NotFoundError("it is JSON, but not a trace: it has no \"traceEvents\"");
  const std::string quote = diagnostics.Explanation();
  return absl::NotFoundError(absl::StrCat(
      "it is JSON, but has no operators, CUDA calls or GPU work in it; ",
      quote.empty() ? "" : absl::StrCat("PyTorch says ", quote, "; "),
      "the Chrome traces that gpuscope reads are its own, and those of torch.profiler with ",
      kHowToTraceCuda));
}

}  // namespace

absl::StatusOr<std::vector<model::Trace>> ImportKineto(ByteSource& source) {
  EventGrouper grouper;
  KinetoHeader header;
  const auto add_event = [&](absl::string_view text) { return grouper.Add(text); };
  const auto add_member = [&](absl::string_view key, absl::string_view value) {
    header.Read(key, value);
  };
  const absl::StatusOr<JsonOutline> outline = SplitJson(source, {add_event, add_member});
  if (!outline.ok()) return outline.status();
  RecordsByPid hosts = grouper.TakeHosts();
  MergeStrayPids(hosts, header);
  if (absl::Status status = MergeGpusIntoProcesses(grouper.TakeGpus(), hosts, header);
      !status.ok()) {
    return status;
  }
  if (hosts.size() > kMaxProcesses) return TooManyEvents();
  ImportedRecords& first = hosts.begin()->second;
  const format::Records& records = first.records;
  if (hosts.size() == 1 && (!header.written_by_gpuscope || outline->cut_short) &&
      records.scopes.empty() && records.calls.empty() && records.operations.empty()) {
    return NoEventsError(*outline, grouper.malformed(), header.diagnostics);
  }
  for (const pb::LossTotal& loss : header.state.losses())
    first.AddLoss(loss.reason(), loss.count());
  first.AddLoss(base::Loss::kDamagedChunk, grouper.malformed());
  const ListedDevices devices(header.state);
  const bool has_gpu_work = absl::c_any_of(
      hosts, [](const auto& host) { return !host.second.records.operations.empty(); });
  const Recording recording{kHowToTraceCuda, header.diagnostics, has_gpu_work, header.origin_ns};
  std::vector<model::Trace> traces;
  for (auto& [pid, imported] : hosts) {
    if (outline->cut_short) imported.AddLoss(base::Loss::kCutShort);
    DescribeProcess(pid, header, devices, hosts.size() == 1, imported);
    // gpuscope's own files state their losses, and may be one part of a run.
    absl::StatusOr<model::Trace> trace =
        header.written_by_gpuscope ? BuildImportedTrace(std::move(imported), header.origin_ns)
                                   : BuildCheckedTrace(std::move(imported), recording);
    if (!trace.ok()) return trace.status();
    traces.push_back(*std::move(trace));
  }
  return traces;
}

}  // namespace gpuscope::import
