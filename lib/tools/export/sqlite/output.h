// Fills a new SQLite file. Values are always bound, never spliced into a statement.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gpuscope::exporter {

// Null by default. Text is not copied.
struct Cell {
  Cell() = default;
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  Cell(Integer number) : value(static_cast<int64_t>(number)) {}
  Cell(double number) : value(number) {}
  Cell(absl::string_view text) : value(text) {}
  Cell(const std::string& text) : value(absl::string_view(text)) {}
  Cell(const char* text) : value(absl::string_view(text)) {}

  std::variant<std::monostate, int64_t, double, absl::string_view> value;
};

inline Cell ValueIf(bool is_known, Cell cell) { return is_known ? cell : Cell(); }
inline Cell TextOrNull(absl::string_view text) { return ValueIf(!text.empty(), text); }

// After the first failure, further calls do nothing.
class SqliteOutput {
 public:
  explicit SqliteOutput(const std::string& path);
  SqliteOutput(const SqliteOutput&) = delete;
  SqliteOutput& operator=(const SqliteOutput&) = delete;
  ~SqliteOutput();

  void Execute(const char* sql);
  void Insert(absl::string_view table, std::initializer_list<Cell> cells);
  const absl::Status& status() const { return status_; }

 private:
  void Check(bool succeeded);

  sqlite3* connection_ = nullptr;
  absl::flat_hash_map<std::string, sqlite3_stmt*> inserts_;  // by table
  absl::Status status_;
};

}  // namespace gpuscope::exporter
