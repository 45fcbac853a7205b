#include "tools/symbols/binary_finder.h"

#include <cstdlib>
#include <filesystem>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/types/span.h"
#include "core/base/notice.h"
#include "core/base/unquoted.h"

namespace gpuscope::symbols {
namespace {

namespace fs = std::filesystem;

constexpr char kSystemFolder[] = "/usr/lib/debug";
constexpr size_t kMaxFilesInFolder = 100'000;
constexpr size_t kMaxCopies = 8;

template <class Visitor>
void ForEachFile(const std::string& folder, Visitor visit) {
  visit(folder);  // in case it names the binary itself
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  for (size_t count = 0; !error && entry != end(entry); entry.increment(error)) {
    if (++count > kMaxFilesInFolder) {
      return base::Notice(absl::StrCat("GPUSCOPE_SYMBOLS: looked at only the first ",
                                       kMaxFilesInFolder, " files in ", folder));
    }
    visit(entry->path().string());
  }
}

std::vector<std::string> DebugLinkPaths(const ElfFile& binary) {
  const std::string link = binary.DebugLink();
  std::error_code error;
  const std::string folder = fs::canonical(binary.path(), error).parent_path();
  if (link.empty() || error) return {};
  return {absl::StrCat(folder, "/", link), absl::StrCat(folder, "/.debug/", link),
          absl::StrCat(kSystemFolder, folder, "/", link)};
}

}  // namespace

std::vector<std::string> FoldersFromEnvironment() {
  std::vector<std::string> folders;
  const absl::string_view list = absl::NullSafeStringView(std::getenv("GPUSCOPE_SYMBOLS"));
  for (const absl::string_view entry :
       absl::StrSplit(base::Unquoted(list), ':', absl::SkipWhitespace())) {
    const std::string folder(base::Unquoted(entry));
    if (std::error_code error; fs::exists(folder, error)) {
      folders.push_back(folder);
    } else {
      base::Notice(absl::StrCat("GPUSCOPE_SYMBOLS: there is no folder ", folder));
    }
  }
  return folders;
}

std::vector<std::unique_ptr<ElfFile>> BinaryFinder::Find(const std::string& recorded_path,
                                                         const std::string& id) {
  if (id.size() <= 2) return {};
  if (!in_folders_) {
    in_folders_.emplace();
    for (const std::string& folder : folders_) {
      ForEachFile(folder, [&](const std::string& path) {
        if (const auto file = ElfFile::Open(path)) (*in_folders_)[file->Id()].push_back(path);
      });
    }
  }
  std::vector<std::unique_ptr<ElfFile>> files;
  const auto consider = [&](const std::string& path) {
    std::unique_ptr<ElfFile> file = ElfFile::Open(path);
    if (file != nullptr && file->Id() == id) files.push_back(std::move(file));
  };
  consider(recorded_path);
  if (const auto found = in_folders_->find(id); found != in_folders_->end()) {
    for (const std::string& path : absl::MakeSpan(found->second).subspan(0, kMaxCopies))
      consider(path);
  }
  for (size_t i = 0, binaries = files.size(); i < binaries; ++i) {
    for (const std::string& path : DebugLinkPaths(*files[i])) consider(path);
  }
  if (absl::c_all_of(id, absl::ascii_isxdigit)) {
    consider(
        absl::StrCat(kSystemFolder, "/.build-id/", id.substr(0, 2), "/", id.substr(2), ".debug"));
  }
  return files;
}

}  // namespace gpuscope::symbols
