// Read-only access to the tables of an untrusted SQLite file.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gpuscope::import {

// Columns are numbered by their position in ForEachRow's `columns`. A column that the table lacks
// is null.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  std::optional<int64_t> Optional(int column) const;
  int64_t Int64(int column) const;
  uint32_t Uint32(int column) const { return static_cast<uint32_t>(Int64(column)); }
  absl::string_view Text(int column) const;

 private:
  sqlite3_stmt* statement_;
};

class Database {
 public:
  static absl::StatusOr<Database> Open(const std::string& path);
  // `bytes` must outlive the database.
  static absl::StatusOr<Database> FromBytes(std::string& bytes);

  bool HasTable(absl::string_view table);
  std::string Schema();  // the SQL that created the tables
  uint64_t CountRows(absl::string_view table);
  // Does nothing if there is no such table, or after a failure. `visit` may call Fail.
  void ForEachRow(absl::string_view table, absl::Span<const absl::string_view> columns,
                  absl::FunctionRef<void(const Row&)> visit);

  void Fail(const absl::Status& status) { status_.Update(status); }
  const absl::Status& status() const { return status_; }

 private:
  static absl::StatusOr<Database> Connect(const std::string& uri, int flags);
  absl::Status Error() const;
  void Query(const std::string& sql, absl::FunctionRef<void(const Row&)> visit);

  struct Closer {
    void operator()(sqlite3* connection) const;
  };
  std::unique_ptr<sqlite3, Closer> connection_;
  absl::Status status_;
};

}  // namespace gpuscope::import
