#include "model/collectives.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "model/collective_names.h"

namespace gpuscope::model {
namespace {

constexpr absl::string_view kGroupName = "ncclGroup";
constexpr absl::string_view kFrameworkPrefix = "nccl:";

enum class Role : uint8_t { kNone, kCall, kGroupStart, kGroupEnd, kGroup };

Role RoleOf(absl::string_view name) {
  if (!absl::StartsWith(name, "nccl") || absl::StartsWith(name, kFrameworkPrefix)) {
    return Role::kNone;
  }
  if (name == "ncclGroupStart") return Role::kGroupStart;
  if (name == "ncclGroupEnd") return Role::kGroupEnd;
  if (name == kGroupName) return Role::kGroup;
  return CollectiveIn(name).empty() ? Role::kNone : Role::kCall;
}

// By site. Empty if NCCL has no range in the trace.
std::vector<Role> RolesOfSites(const format::Records& records) {
  std::vector<Role> roles;
  // A trace cut out of a longer run has lost the names of its domains.
  for (const absl::string_view domain : {"NCCL", ""}) {
    for (uint32_t site = 0; site < records.sites.size(); ++site) {
      if (records.strings[records.sites[site].domain] != domain) continue;
      const Role role = RoleOf(records.strings[records.sites[site].name]);
      if (role == Role::kNone) continue;
      roles.resize(records.sites.size());
      roles[site] = role;
    }
    if (!roles.empty()) break;
  }
  return roles;
}

// What one call, or all the calls of a group, asked for. 0 is unknown, or not the same for all.
struct Request {
  void Add(const Request& call, format::StringTable& strings) {
    if (calls++ == 0) {
      *this = call;
      return;
    }
    const auto is_transfer = [&](uint32_t name) {
      return strings[name] == "Send" || strings[name] == "Recv" || strings[name] == "SendRecv";
    };
    if (collective != call.collective) {
      const bool transfers = is_transfer(collective) && is_transfer(call.collective);
      collective = transfers ? strings.Intern("SendRecv") : 0;
    }
    if (communicator != call.communicator) communicator = 0;
    if (bytes_each != call.bytes_each) bytes_each = 0;
    sized = sized && call.sized && !__builtin_add_overflow(bytes, call.bytes, &bytes);
  }

  uint32_t calls = 0;
  uint32_t collective = 0;    // string
  uint32_t communicator = 0;  // string
  bool sized = false;
  uint64_t bytes = 0;
  uint64_t bytes_each = 0;
};

Request RequestOfCall(format::Records& records, const format::Scope& scope) {
  Request request;
  request.calls = 1;
  request.collective =
      records.strings.Intern(CollectiveIn(records.strings[records.sites[scope.site].name]));
  for (uint32_t i = 0; i < scope.argument_count; ++i) {
    const format::Argument& argument = records.arguments[scope.first_argument + i];
    if (argument.type != pb::ARGUMENT_UINT && argument.type != pb::ARGUMENT_INT) continue;
    const absl::string_view key = records.strings[argument.key];
    if (key == "Message size [bytes]" || key == "Bytes") {
      request.sized = true;
      request.bytes = request.bytes_each = argument.value;
    } else if (key == "NCCL communicator ID" && argument.value != 0) {
      request.communicator = records.strings.Intern(absl::StrCat("0x", absl::Hex(argument.value)));
    }
  }
  return request;
}

bool Holds(const format::Scope& outer, const format::Scope& inner) {
  return outer.thread == inner.thread && inner.start_ns < outer.end_ns();
}

// Calls `visit(first, last, request)` for each call outside a group, and for each outermost group
// that holds any. These are rows of scopes; the work is launched in `last`.
template <class Visitor>
void ForEachRequest(format::Records& records, const std::vector<Role>& roles, Visitor visit) {
  Request group;
  uint32_t first = 0;
  size_t depth = 0;
  uint32_t lone_call = kNoRow;
  for (uint32_t row = 0; row < records.scopes.size(); ++row) {
    const format::Scope& scope = records.scopes[row];
    if (scope.thread != records.scopes[first].thread) depth = 0;
    const Role role = scope.kind == pb::SCOPE_NESTED ? roles[scope.site] : Role::kNone;
    if (role == Role::kGroupStart && depth++ == 0) {
      first = row;
      group = {};
    } else if (role == Role::kCall && depth > 0) {
      group.Add(RequestOfCall(records, scope), records.strings);
    } else if (role == Role::kCall) {
      lone_call = row;
      visit(row, row, RequestOfCall(records, scope));
    } else if (role == Role::kGroupEnd && depth > 0 && --depth == 0) {
      if (group.calls > 0) {
        visit(first, row, group);
      } else if (lone_call != kNoRow && Holds(records.scopes[lone_call], scope)) {
        // Older releases put a group inside each send and receive.
        visit(row, row, RequestOfCall(records, records.scopes[lone_call]));
      }
    }
  }
}

// By scope: the innermost one that holds it, or kNoRow.
std::vector<uint32_t> Parents(const std::vector<format::Scope>& scopes) {
  std::vector<uint32_t> parents(scopes.size());
  uint32_t open = kNoRow;
  for (uint32_t row = 0; row < scopes.size(); ++row) {
    const format::Scope& scope = scopes[row];
    while (open != kNoRow &&
           (scopes[open].thread != scope.thread || scopes[open].end_ns() <= scope.start_ns)) {
      open = parents[open];
    }
    parents[row] = open;
    if (scope.kind == pb::SCOPE_NESTED) open = row;
  }
  return parents;
}

format::Scope GroupScope(format::Records& records, const format::Scope& start,
                         const format::Scope& end, const Request& request) {
  format::StringTable& strings = records.strings;
  format::Scope group = end;
  group.start_ns = start.start_ns;
  group.duration_ns = std::min(end.end_ns() - start.start_ns, format::kMaxTimeNs);
  group.site = records.sites.Intern({strings.Intern(kGroupName), records.sites[end.site].domain});
  group.first_argument = static_cast<uint32_t>(records.arguments.size());
  const auto add = [&](absl::string_view key, pb::ArgumentType type, uint64_t value) {
    if (value != 0) records.arguments.push_back({value, strings.Intern(key), uint8_t(type)});
  };
  add("calls", pb::ARGUMENT_UINT, request.calls);
  add("collective", pb::ARGUMENT_TEXT, request.collective);
  add("bytes", pb::ARGUMENT_UINT, request.sized ? request.bytes : 0);
  add("communicator", pb::ARGUMENT_TEXT, request.communicator);
  group.argument_count = static_cast<uint16_t>(records.arguments.size() - group.first_argument);
  return group;
}

// A request, and what came of it.
struct Launch {
  // Calls and kernels are many to many, so a kernel's share is certain in two cases only.
  uint64_t BytesOfKernel() const {
    if (!request.sized || launch_calls > kernels) return 0;
    if (kernels == 1) return request.bytes;
    return kernels == request.calls && devices.size() == kernels ? request.bytes_each : 0;
  }

  Request request;
  uint32_t launch_calls = 0;
  uint32_t kernels = 0;
  absl::flat_hash_set<uint32_t> devices;
};

// The requests that were captured into graphs at one place, and the nodes that came from there.
struct Captured {
  Request requests;
  absl::flat_hash_set<std::pair<uint32_t, uint64_t>> nodes;
};

class Labeller {
 public:
  explicit Labeller(Trace& trace)
      : trace_(trace), records_(trace.records), roles_(RolesOfSites(records_)) {}

  void Run() {
    if (!roles_.empty()) {
      FindLaunches();
      FindCaptures();
    }
    // Without NCCL's ranges only the shape tells, so one that is no collective never is.
    std::vector<uint8_t> is_plain(records_.shapes.size());
    for (size_t row = 0, count = records_.operations.size(); row < count; ++row) {
      const uint32_t shape = records_.operations[row].shape;
      if (is_plain[shape] != 0) continue;
      Label(row);
      is_plain[shape] = roles_.empty() && records_.operations[row].shape == shape ? 1 : 0;
    }
  }

 private:
  using Place = std::pair<uint32_t, uint32_t>;  // a path, and the name of a scope in it

  void FindLaunches() {
    ForEachRequest(records_, roles_, [&](uint32_t, uint32_t last, const Request& request) {
      launches_[last].request = request;
    });
    for (size_t row = 0; row < records_.calls.size(); ++row) {
      Launch* const launch = LaunchIn(trace_.call_scope[row]);
      if (launch == nullptr) continue;
      launch->launch_calls +=
          absl::StrContains(records_.strings[records_.calls[row].name], "LaunchKernel") ? 1 : 0;
    }
    for (size_t row = 0; row < records_.operations.size(); ++row) {
      const format::Shape& shape = trace_.ShapeOf(records_.operations[row]);
      Launch* const launch = LaunchIn(trace_.ScopeOf(row));
      if (launch == nullptr || shape.kind != pb::OPERATION_KERNEL) continue;
      ++launch->kernels;
      launch->devices.insert(shape.device);
    }
  }

  void FindCaptures() {
    for (const auto& [scope, launch] : launches_) {
      if (launch.kernels > 0 || launch.launch_calls == 0) continue;
      // A node's path was taken while recording, when groups had no scope.
      uint32_t around = trace_.scope_parent[scope];
      if (around != kNoRow && roles_[records_.scopes[around].site] == Role::kGroup) {
        around = trace_.scope_parent[around];
      }
      Request request = launch.request;
      request.calls = 1;
      request.bytes_each = request.sized && launch.launch_calls == 1 ? request.bytes : 0;
      const Place place(trace_.PathOfScope(around), records_.paths[trace_.scope_path[scope]].name);
      captures_[place].requests.Add(request, records_.strings);
    }
    for (const format::Operation& operation : records_.operations) {
      if (Captured* const captured = CaptureOf(trace_.ShapeOf(operation))) {
        captured->nodes.emplace(operation.graph, operation.graph_node);
      }
    }
  }

  Launch* LaunchIn(uint32_t scope) {
    const auto found = launches_.find(scope);
    return found == launches_.end() ? nullptr : &found->second;
  }

  Captured* CaptureOf(const format::Shape& shape) {
    if (shape.capture_path == 0 || shape.kind != pb::OPERATION_KERNEL) return nullptr;
    const format::Path& path = records_.paths[shape.capture_path];
    const auto found = captures_.find(Place(path.parent, path.name));
    return found == captures_.end() ? nullptr : &found->second;
  }

  // The string of the collective that `find` sees in the string `name`.
  template <class Find>
  uint32_t Remembered(std::vector<std::optional<uint32_t>>& known, uint32_t name, Find find) {
    if (name >= known.size()) known.resize(records_.strings.size());
    if (!known[name]) known[name] = records_.strings.Intern(find(records_.strings[name]));
    return *known[name];
  }

  // A range such as PyTorch's "nccl:all_to_all" says more than the sends and receives in it.
  uint32_t CollectiveOfFramework(uint32_t path) {
    const auto find = [](absl::string_view name) {
      return absl::StartsWith(name, kFrameworkPrefix) ? CollectiveIn(name) : "";
    };
    // Between it and the kernel there are at most a group and its end.
    for (int level = 0; level < 3; ++level, path = records_.paths[path].parent) {
      const uint32_t collective = Remembered(by_scope_name_, records_.paths[path].name, find);
      if (collective != 0) return collective;
    }
    return 0;
  }

  void Label(size_t row) {
    format::Operation& operation = records_.operations[row];
    format::Shape shape = trace_.ShapeOf(operation);
    if (shape.collective != 0 || shape.kind > pb::OPERATION_MEMCPY) return;
    const bool is_kernel = shape.kind == pb::OPERATION_KERNEL;
    const uint32_t hint =
        is_kernel ? Remembered(by_kernel_name_, shape.name, CollectiveOfKernel) : 0;
    const Request* request = nullptr;
    if (const Launch* const launch = LaunchIn(trace_.ScopeOf(row))) {
      // Copies beside a kernel only set it up.
      if (!is_kernel && launch->kernels > 0) return;
      request = &launch->request;
      if (is_kernel) shape.bytes = launch->BytesOfKernel();
    } else if (const Captured* const captured = CaptureOf(shape)) {
      request = &captured->requests;
      // Any more nodes were captured before the trace began, with sizes of their own.
      if (captured->nodes.size() <= request->calls) shape.bytes = request->bytes_each;
    } else if (hint == 0) {
      return;
    }
    shape.collective = CollectiveOfFramework(trace_.operation_path[row]);
    if (shape.collective == 0 && request != nullptr) shape.collective = request->collective;
    if (shape.collective == 0) shape.collective = hint;
    if (shape.collective == 0) shape.collective = records_.strings.Intern(kOtherCollective);
    if (request != nullptr) shape.communicator = request->communicator;
    operation.shape = records_.shapes.Intern(shape);
  }

  Trace& trace_;
  format::Records& records_;
  const std::vector<Role> roles_;
  absl::flat_hash_map<uint32_t, Launch> launches_;  // by the scope that launches
  absl::flat_hash_map<Place, Captured> captures_;
  std::vector<std::optional<uint32_t>> by_kernel_name_, by_scope_name_;
};

}  // namespace

void AddGroupScopes(format::Records& records) {
  const std::vector<Role> roles = RolesOfSites(records);
  if (roles.empty()) return;
  const std::vector<format::Scope>& scopes = records.scopes;
  const std::vector<uint32_t> parents = Parents(scopes);
  std::vector<format::Scope> merged;
  auto copied = scopes.begin();
  ForEachRequest(records, roles, [&](uint32_t first, uint32_t last, const Request& request) {
    const uint32_t parent = parents[first];
    if (first == last || parent != parents[last] || scopes[last].state == pb::SCOPE_UNCLOSED)
      return;
    if (parent != kNoRow && roles[scopes[parent].site] == Role::kGroup) return;
    merged.insert(merged.end(), copied, scopes.begin() + first);
    copied = scopes.begin() + first;
    merged.push_back(GroupScope(records, scopes[first], scopes[last], request));
  });
  if (merged.empty()) return;
  merged.insert(merged.end(), copied, scopes.end());
  records.scopes = std::move(merged);
}

void LabelCollectives(Trace& trace) { Labeller(trace).Run(); }

absl::string_view CollectiveOf(const format::Records& records, const format::Shape& shape) {
  const absl::string_view usual = CollectiveIn(records.strings[shape.collective]);
  return usual.empty() ? records.strings[shape.collective] : usual;
}

}  // namespace gpuscope::model
