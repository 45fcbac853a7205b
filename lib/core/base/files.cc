#include "core/base/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace gpuscope::base {

absl::Status ErrnoError(absl::string_view what) {
  const int error = errno;
  return {error == EEXIST ? absl::StatusCode::kAlreadyExists : absl::StatusCode::kUnavailable,
          absl::StrCat(what, ": ", std::generic_category().message(error))};
}

std::string ReadSmallFile(const std::string& path) {
  char text[4096];
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return {};
  const ssize_t size = read(fd, text, sizeof text);
  close(fd);
  return {text, size > 0 ? static_cast<size_t>(size) : 0};
}

bool WriteAll(int fd, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

absl::Status CreateFolders(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("cannot create the folder ", path, ": ", error.message()));
}

std::string AbsolutePath(const std::string& path) {
  std::error_code error;
  std::string absolute = path.empty() || path == "." ? std::filesystem::current_path(error)
                                                     : std::filesystem::absolute(path, error);
  if (error) return path.empty() ? "." : path;
  while (absolute.size() > 1 && absolute.back() == '/') absolute.pop_back();
  return absolute;
}

absl::string_view BaseName(absl::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace gpuscope::base
