#include "core/model/names.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/base/demangle.h"
#include "core/model/attribution.h"
#include "core/model/page_migration.h"

namespace gpuscope::model {
namespace {

// A value from a later version gets the first name.
template <size_t kSize>
absl::string_view NameOrFirst(const char* const (&names)[kSize], int value) {
  return names[static_cast<size_t>(value) < kSize ? value : 0];
}

}  // namespace

absl::string_view OperationKindName(int kind) {
  static constexpr const char* kNames[] = {"kernel", "memcpy", "memset", "graph"};
  return NameOrFirst(kNames, kind);
}

absl::string_view DirectionName(int direction) {
  static constexpr const char* kNames[] = {"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                           "AtoD",    "DtoA", "DtoD", "HtoH", "PtoP"};
  return NameOrFirst(kNames, direction);
}

absl::string_view MemoryKindName(int kind) {
  static constexpr const char* kCupti[] = {"Unknown",       "Pageable",      "Pinned",
                                           "Device",        "Array",         "Managed",
                                           "Device Static", "Managed Static"};
  static constexpr const char* kOurs[] = {"Stream-Ordered", "VMM", "VMM Host", "Tracked"};
  const bool ours = kind >= pb::MEMORY_STREAM_ORDERED && kind <= pb::MEMORY_TRACKED;
  return ours ? NameOrFirst(kOurs, kind - pb::MEMORY_STREAM_ORDERED) : NameOrFirst(kCupti, kind);
}

absl::string_view SyncName(int kind) {
  static constexpr const char* kNames[] = {"Unknown Sync", "Event Sync", "Stream Wait Event",
                                           "Stream Sync", "Context Sync"};
  return NameOrFirst(kNames, kind);
}

std::string OperationName(const format::Records& records, const format::Shape& shape) {
  if (IsPageMigration(shape))
    return absl::StrCat(kPageMigration, " ", DirectionName(shape.direction));
  if (shape.kind == pb::OPERATION_MEMCPY) {
    return absl::StrCat("Memcpy ", DirectionName(shape.direction), " (",
                        MemoryKindName(shape.source_kind), " -> ",
                        MemoryKindName(shape.destination_kind), ")");
  }
  if (shape.kind == pb::OPERATION_MEMSET) {
    return absl::StrCat("Memset (", MemoryKindName(shape.destination_kind), ")");
  }
  if (shape.kind == pb::OPERATION_GRAPH) return "CUDA graph";
  return base::Demangle(records.strings[shape.name]);
}

std::string PathName(const format::Records& records, uint32_t path) {
  return absl::StrJoin(PathChain(records, path), "/", [&](std::string* out, uint32_t step) {
    absl::StrAppend(out, records.strings[records.paths[step].name]);
  });
}

bool PathEndsWith(const format::Records& records, uint32_t path, absl::string_view name) {
  for (; path != 0; path = records.paths[path].parent) {
    if (!absl::ConsumeSuffix(&name, records.strings[records.paths[path].name])) return false;
    if (name.empty()) return true;
    if (!absl::ConsumeSuffix(&name, "/")) return false;
  }
  return false;
}

std::string ProcessName(const pb::Process& process) {
  return absl::StrCat(process.program(), " (pid ", process.pid(),
                      process.has_rank() ? absl::StrCat(", rank ", process.rank()) : "",
                      process.host().empty() ? "" : " on ", process.host(), ")");
}

}  // namespace gpuscope::model
