#include "tools/export/sqlite/output.h"

#include <sqlite3.h>

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/export/labels.h"

namespace gpuscope::exporter {
namespace {

int BindText(sqlite3_stmt* statement, int position, absl::string_view text) {
  if (absl::c_all_of(text, [](unsigned char byte) { return byte > 0 && byte < 0x80; })) {
    return sqlite3_bind_text64(statement, position, text.empty() ? "" : text.data(), text.size(),
                               SQLITE_STATIC, SQLITE_UTF8);
  }
  const std::string portable = PortableText(text);
  return sqlite3_bind_text64(statement, position, portable.data(), portable.size(),
                             SQLITE_TRANSIENT, SQLITE_UTF8);
}

int Bind(sqlite3_stmt* statement, int position, const Cell& cell) {
  if (const auto* number = std::get_if<int64_t>(&cell.value)) {
    return sqlite3_bind_int64(statement, position, *number);
  }
  if (const auto* number = std::get_if<double>(&cell.value)) {
    return sqlite3_bind_double(statement, position, *number);
  }
  const auto* text = std::get_if<absl::string_view>(&cell.value);
  return text == nullptr ? sqlite3_bind_null(statement, position)
                         : BindText(statement, position, *text);
}

}  // namespace

SqliteOutput::SqliteOutput(const std::string& path) {
  Check(sqlite3_open_v2(path.c_str(), &connection_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        nullptr) == SQLITE_OK);
  // The file is thrown away if writing fails, so it needs no journal.
  Execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;");
}

SqliteOutput::~SqliteOutput() {
  for (const auto& [table, statement] : inserts_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

void SqliteOutput::Check(bool succeeded) {
  if (succeeded) return;
  status_.Update(absl::UnavailableError(
      absl::StrCat("cannot write the database: ", sqlite3_errmsg(connection_))));
}

void SqliteOutput::Execute(const char* sql) {
  if (status_.ok()) Check(sqlite3_exec(connection_, sql, nullptr, nullptr, nullptr) == SQLITE_OK);
}

void SqliteOutput::Insert(absl::string_view table, std::initializer_list<Cell> cells) {
  if (!status_.ok()) return;
  sqlite3_stmt*& statement = inserts_[table];
  if (statement == nullptr) {
    const std::string sql =
        absl::StrCat("INSERT INTO ", table, " VALUES (",
                     absl::StrJoin(std::vector<absl::string_view>(cells.size(), "?"), ","), ")");
    Check(sqlite3_prepare_v2(connection_, sql.c_str(), -1, &statement, nullptr) == SQLITE_OK);
    if (!status_.ok()) return;
  }
  int position = 0;
  for (const Cell& cell : cells) Check(Bind(statement, ++position, cell) == SQLITE_OK);
  Check(sqlite3_step(statement) == SQLITE_DONE);
  sqlite3_reset(statement);
}

}  // namespace gpuscope::exporter
