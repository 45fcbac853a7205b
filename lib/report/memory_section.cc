#include "absl/strings/ascii.h"
#include "model/names.h"
#include "report/json_parts.h"
#include "report/sections.h"
#include "report/text_parts.h"

namespace gpuscope::report {
namespace {

using absl::StrCat;
using base::FormatBytes;

Json DescribeMemory(const analysis::MemoryUse& use) {
  const model::MemoryAccount& account = use.account;
  return {{"process", use.process},
          {"device", account.device == format::kNoId ? Json() : Json(account.device)},
          {"kind", absl::AsciiStrToLower(model::MemoryKindName(account.kind))},
          {"allocator", account.kind == pb::MEMORY_TRACKED ? Text(account.allocator) : Json()},
          {"allocations", use.allocations},
          {"frees", use.frees},
          {"allocated_bytes", use.allocated_bytes},
          {"peak_bytes", use.peak_bytes},
          {"live_bytes", account.bytes}};
}

}  // namespace

std::string MemoryText(const analysis::Summary& summary) {
  return Table({"Memory", "allocations", "frees", "allocated", "peak", "at end"},
               summary.memory.uses, kMostScopes, [&](const analysis::MemoryUse& row) {
                 const model::MemoryAccount& account = row.account;
                 const std::string place =
                     account.device == format::kNoId ? "host" : StrCat("GPU ", account.device);
                 const std::string name =
                     account.kind == pb::MEMORY_TRACKED
                         ? StrCat(account.allocator, " (own allocator)")
                         : StrCat(place, " ", model::MemoryKindName(account.kind));
                 return Cells{Label(summary, row.process) + name,
                              StrCat(row.allocations),
                              StrCat(row.frees),
                              FormatBytes(row.allocated_bytes),
                              FormatBytes(row.peak_bytes),
                              FormatBytes(account.bytes)};
               });
}

Json MemoryJson(const analysis::MemorySummary& memory) {
  return {{"memory", List(memory.uses, DescribeMemory)}};
}

}  // namespace gpuscope::report
