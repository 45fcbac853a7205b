#include "tools/import/bytes/file_kind.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/events/crash_layout.h"
#include "core/format/frame.h"
#include "tools/import/json/splitter.h"

namespace gpuscope::import {
namespace {

constexpr std::pair<absl::string_view, absl::string_view> kAdviceByPrefix[] = {
    {"PK\x03\x04", "it is a zip archive; unpack it first"},
    {"\x28\xB5\x2F\xFD", "it is packed with zstd; unpack it first"},
    {"\xFD\x37zXZ", "it is packed with xz; unpack it first"},
    {"BZh", "it is packed with bzip2; unpack it first"},
    {"version https://git-lfs", "it is a Git LFS pointer; fetch the file with `git lfs pull`"},
    {"<!DOCTYPE", "it is a web page, not a trace"},
    {"<html", "it is a web page, not a trace"},
    {{"\xFF\xFE\0\0", 4}, "it is UTF-32 text; save it as UTF-8"},
    {{"\0\0\xFE\xFF", 4}, "it is UTF-32 text; save it as UTF-8"},
};

std::string ShellQuote(const std::string& text) {
  const bool is_plain = absl::c_all_of(text, [](char byte) {
    return absl::ascii_isalnum(byte) || absl::StrContains("./_-+", byte);
  });
  return is_plain ? text : absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

}  // namespace

FileKind DetectFileKind(absl::string_view head, absl::string_view path) {
  if (absl::StartsWith(head, events::kCrashMagic)) return FileKind::kCrash;
  if (absl::StartsWith(head, "SQLite format 3")) return FileKind::kSqlite;
  if (absl::StartsWith(head, "NVIDIA Tegra Profiler Report")) return FileKind::kNsightReport;
  // Tested before JSON: a native frame starts with a line feed and a length byte, and that byte can
  // happen to be '{' or '['.
  if (absl::StrContains(head.substr(0, 32), format::kMagicField)) return FileKind::kNative;
  const absl::string_view text =
      absl::StripLeadingAsciiWhitespace(absl::StripPrefix(head, kByteOrderMark));
  if ((absl::StartsWith(text, "{") || absl::StartsWith(text, "[")) &&
      !absl::StrContains(head, format::kMagicField)) {
    return FileKind::kJson;
  }
  const bool is_report = absl::EndsWith(path, ".nsys-rep") || absl::EndsWith(path, ".qdrep");
  return is_report ? FileKind::kNsightReport : FileKind::kOther;
}

std::string HowToConvertNsightReport(const std::string& path) {
  return absl::StrCat(
      "only Nsight Systems reads this format; convert it, and give the .sqlite file: "
      "nsys export --type sqlite ",
      ShellQuote(path));
}

absl::Status RejectUnsupportedFormat(absl::string_view head, const std::string& path) {
  constexpr size_t kTarMagicOffset = 257;
  if (DetectFileKind(head, path) == FileKind::kNsightReport) {
    return absl::InvalidArgumentError(HowToConvertNsightReport(path));
  }
  if (absl::StartsWith(absl::ClippedSubstr(head, kTarMagicOffset), "ustar")) {
    return absl::InvalidArgumentError("it is a tar archive; unpack it first");
  }
  for (const auto& [start, advice] : kAdviceByPrefix) {
    if (absl::StartsWithIgnoreCase(head, start)) return absl::InvalidArgumentError(advice);
  }
  return absl::OkStatus();
}

}  // namespace gpuscope::import
