#include "tools/import/nsight/database.h"

#include <sqlite3.h>
#include <unistd.h>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace gpuscope::import {

std::optional<int64_t> Row::Optional(int column) const {
  if (sqlite3_column_type(statement_, column) == SQLITE_NULL) return std::nullopt;
  return Int64(column);
}

int64_t Row::Int64(int column) const { return sqlite3_column_int64(statement_, column); }

absl::string_view Row::Text(int column) const {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return {text, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

void Database::Closer::operator()(sqlite3* connection) const { sqlite3_close(connection); }

absl::StatusOr<Database> Database::Connect(const std::string& uri, int flags) {
  sqlite3* connection = nullptr;
  const int result = sqlite3_open_v2(uri.c_str(), &connection,
                                     flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  Database database;
  database.connection_.reset(connection);
  if (result != SQLITE_OK) return database.Error();
  // The file is untrusted, so no SQL that is stored in it may run.
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  return database;
}

absl::StatusOr<Database> Database::Open(const std::string& path) {
  std::string uri = "file:";
  for (const char byte : path) {
    absl::StrAppendFormat(&uri, "%%%02X", static_cast<unsigned char>(byte));
  }
  // An immutable file needs no lock and no side files, so its folder may be read-only.
  const bool has_log = access((path + "-wal").c_str(), F_OK) == 0;
  return Connect(has_log ? uri : uri + "?immutable=1", SQLITE_OPEN_READONLY);
}

absl::StatusOr<Database> Database::FromBytes(std::string& bytes) {
  // Bytes 18 and 19 of the header can ask for a write-ahead log, which an in-memory database cannot
  // have.
  if (bytes.size() > 19) bytes[18] = bytes[19] = 1;
  absl::StatusOr<Database> database = Connect(":memory:", SQLITE_OPEN_READWRITE);
  const auto size = static_cast<sqlite3_int64>(bytes.size());
  if (database.ok() && sqlite3_deserialize(database->connection_.get(), "main",
                                           reinterpret_cast<unsigned char*>(bytes.data()), size,
                                           size, SQLITE_DESERIALIZE_READONLY) != SQLITE_OK) {
    return database->Error();
  }
  return database;
}

absl::Status Database::Error() const {
  const bool is_damaged = sqlite3_errcode(connection_.get()) == SQLITE_CORRUPT;
  return absl::DataLossError(
      absl::StrCat(is_damaged ? "the database is damaged or cut short" : "SQLite cannot read it",
                   " (", sqlite3_errmsg(connection_.get()), ")"));
}

void Database::Query(const std::string& sql, absl::FunctionRef<void(const Row&)> visit) {
  if (!status_.ok()) return;
  sqlite3_stmt* statement = nullptr;
  const absl::Cleanup finalizer = [&] { sqlite3_finalize(statement); };
  int result = sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr);
  if (result != SQLITE_OK) return Fail(Error());
  while (status_.ok() && (result = sqlite3_step(statement)) == SQLITE_ROW) visit(Row(statement));
  if (result != SQLITE_DONE) Fail(Error());
}

bool Database::HasTable(absl::string_view table) {
  bool found = false;
  // Views and virtual tables have no pages.
  Query(
      absl::StrCat("SELECT 1 FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND name = '",
                   table, "'"),
      [&](const Row&) { found = true; });
  return found;
}

std::string Database::Schema() {
  std::string schema;
  Query("SELECT sql FROM sqlite_master WHERE type = 'table'",
        [&](const Row& row) { absl::StrAppend(&schema, row.Text(0), ";"); });
  return schema;
}

uint64_t Database::CountRows(absl::string_view table) {
  uint64_t rows = 0;
  if (!HasTable(table)) return 0;
  Query(absl::StrCat("SELECT count(*) FROM ", table), [&](const Row& row) { rows = row.Int64(0); });
  return rows;
}

void Database::ForEachRow(absl::string_view table, absl::Span<const absl::string_view> columns,
                          absl::FunctionRef<void(const Row&)> visit) {
  if (!HasTable(table)) return;
  absl::flat_hash_set<std::string> present;
  Query(absl::StrCat("PRAGMA table_info(", table, ")"),
        [&](const Row& row) { present.emplace(row.Text(1)); });
  const std::string list =
      absl::StrJoin(columns, ",", [&](std::string* out, absl::string_view column) {
        out->append(present.contains(column) ? absl::StrCat("[", column, "]") : "NULL");
      });
  Query(absl::StrCat("SELECT ", list, " FROM ", table), visit);
}

}  // namespace gpuscope::import
