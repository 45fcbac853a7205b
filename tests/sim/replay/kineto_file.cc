#include "replay/kineto_file.h"

#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>

namespace sim {
namespace {

constexpr char kDigits[] = "0123456789";

template <typename Integer>
bool ParseAll(std::string_view text, Integer& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

std::string ReadBytes(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (file == nullptr) throw std::runtime_error("cannot open it");
  std::string bytes;
  char block[1 << 16];
  for (int count = 0; (count = gzread(file.get(), block, sizeof block)) != 0;) {
    if (count < 0) throw std::runtime_error("cannot read it");
    bytes.append(block, count);
  }
  return bytes;
}

class Reader final : public nlohmann::json_sax<nlohmann::json> {
 public:
  Reader(KinetoFile& file, bool (*wanted)(const Fields&)) : file_(file), wanted_(wanted) {}

  bool null() override { return Scalar(""); }
  bool boolean(bool value) override { return Scalar(value ? "1" : "0"); }
  bool number_integer(int64_t value) override { return Scalar(std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return Scalar(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) override { return Scalar(text); }
  bool string(std::string& text) override { return Scalar(text); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return Open(false); }
  bool start_array(size_t /*size*/) override { return Open(true); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }
  bool key(std::string& name) override {
    levels_.back().key = name;
    return true;
  }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    throw std::runtime_error(error.what());
  }

 private:
  struct Level {
    bool is_array;
    size_t count;
    std::string key;
  };

  // The oldest files are a bare array of events.
  size_t ItemDepth() const { return levels_.front().is_array ? 1 : 2; }

  void BeginValue() {
    if (!levels_.empty() && levels_.back().is_array) {
      levels_.back().key = std::to_string(levels_.back().count++);
    }
  }

  bool Open(bool is_array) {
    BeginValue();
    levels_.push_back({is_array, 0, ""});
    return true;
  }

  bool Close() {
    levels_.pop_back();
    if (levels_.empty() || levels_.size() != ItemDepth()) return true;
    Fields item = std::exchange(item_, {});
    const Level& top = levels_.front();
    if (top.key == "deviceProperties") {
      file_.devices.push_back(std::move(item));
    } else if ((top.is_array || top.key == "traceEvents") && wanted_(item)) {
      file_.events.push_back(std::move(item));
    }
    return true;
  }

  bool Scalar(const std::string& text) {
    if (levels_.empty()) throw std::runtime_error("it is not a trace");
    BeginValue();
    if (levels_.size() == 1 && levels_.front().key == "baseTimeNanoseconds" &&
        !ParseAll(text, file_.base_ns)) {
      throw std::runtime_error("baseTimeNanoseconds is not a whole number");
    }
    if (levels_.size() <= ItemDepth()) return true;
    std::string path = levels_[ItemDepth()].key;
    for (size_t i = ItemDepth() + 1; i < levels_.size(); ++i)
      path.append(".").append(levels_[i].key);
    item_.values[path] = text;
    return true;
  }

  KinetoFile& file_;
  bool (*wanted_)(const Fields&);
  std::vector<Level> levels_;
  Fields item_;
};

}  // namespace

const std::string& Fields::Text(std::string_view path) const {
  static const std::string missing;
  const auto found = values.find(path);
  return found != values.end() ? found->second : missing;
}

int64_t Fields::Number(std::string_view path, int64_t fallback) const {
  const std::string_view text = Text(path);
  int64_t value = 0;
  return ParseAll(text.substr(text.rfind(' ') + 1), value) ? value : fallback;
}

KinetoFile ReadKinetoFile(const std::string& path, bool (*wanted)(const Fields&)) {
  KinetoFile file;
  Reader reader(file, wanted);
  nlohmann::json::sax_parse(ReadBytes(path), &reader);
  return file;
}

std::optional<int64_t> ParseMicrosecondsToNs(std::string_view text) {
  const bool negative = !text.empty() && text.front() == '-';
  text.remove_prefix(negative);
  int8_t exponent = 0;
  if (const size_t mark = text.find_first_of("eE"); mark != text.npos) {
    const std::string_view power = text.substr(mark + 1);
    if (!ParseAll(power.substr(power.substr(0, 1) == "+"), exponent)) return std::nullopt;
    text = text.substr(0, mark);
  }
  const size_t point = std::min(text.find('.'), text.size());
  std::string digits = std::string(text).erase(point, 1);
  if (digits.empty() || digits.find_first_not_of(kDigits) != digits.npos) return std::nullopt;

  // Keeps the digits of the whole nanoseconds, and one more to round by.
  const int64_t whole_digits = static_cast<int64_t>(point) + exponent + 3;
  if (whole_digits < 0) return 0;
  digits.resize(whole_digits + 1, '0');
  const bool rounds_up = digits.back() >= '5';
  digits.pop_back();
  int64_t ns = 0;
  if (!ParseAll("0" + digits, ns) || ns == INT64_MAX) return std::nullopt;
  ns += rounds_up;
  return negative ? -ns : ns;
}

}  // namespace sim
