// An SQLite file for a test to fill or to ask.
#pragma once

#include <gtest/gtest.h>
#include <sqlite3.h>

#include <string>
#include <vector>

namespace gpuscope::testing {

// Runs the statements, and returns their rows with '|' between the cells.
inline std::vector<std::string> RunSql(const std::string& path, const std::string& sql) {
  std::vector<std::string> rows;
  const auto add_row = [](void* list, int count, char** cells, char**) {
    std::string& row = static_cast<std::vector<std::string>*>(list)->emplace_back();
    for (int i = 0; i < count; ++i) {
      row.append(i == 0 ? "" : "|").append(cells[i] == nullptr ? "NULL" : cells[i]);
    }
    return 0;
  };
  sqlite3* connection = nullptr;
  sqlite3_open(path.c_str(), &connection);
  EXPECT_EQ(sqlite3_exec(connection, sql.c_str(), add_row, &rows, nullptr), SQLITE_OK)
      << sqlite3_errmsg(connection) << " in " << sql;
  sqlite3_close(connection);
  return rows;
}

}  // namespace gpuscope::testing
