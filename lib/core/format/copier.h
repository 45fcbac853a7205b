// Copies rows from one set of records to another, with whatever they refer to.
#pragma once

#include <cstdint>
#include <vector>

#include "core/format/records.h"
#include "core/format/references.h"

namespace gpuscope::format {

class Copier {
 public:
  Copier(const Records& from, Records& to);

  // Copies the rows of one table for which `keep(row)` is true.
  template <class Row, class Keep>
  void CopyTable(std::vector<Row> Records::*table, Keep keep) {
    for (const Row& row : from_.*table) {
      if (keep(row)) VisitReferences((to_.*table).emplace_back(row), *this);
    }
  }

  // Gives a path its copy in `to`, in place of the one that Path would make.
  void MapPath(uint32_t from_id, uint32_t to_id) { paths_[from_id] = to_id; }

  // For VisitReferences: each turns an id in `from` into the id of the same value in `to`.
  template <class Id>
  void String(Id& id) {
    if (id != 0 && strings_[id] == 0) {
      strings_[id] = to_.strings.Intern(from_.strings[static_cast<uint32_t>(id)]);
    }
    id = strings_[id];
  }
  void Site(uint32_t& id);
  void Shape(uint32_t& id);
  void Stack(uint32_t& id);
  void Arguments(uint32_t& first, uint16_t count);
  void Path(uint32_t& id);

 private:
  void CapturedArguments(uint32_t& id);

  const Records& from_;
  Records& to_;
  // Ids in `to`; 0 until needed.
  std::vector<uint32_t> strings_, sites_, paths_, shapes_, stacks_, captured_arguments_;
};

// Copies the rows of every table for which `keep(row)` is true.
template <class Keep>
void CopyIf(const Records& from, Records& to, Keep keep) {
  Copier copier(from, to);
  ForEachTable([&](auto table) { copier.CopyTable(table, keep); });
}

void CopyAll(const Records& from, Records& to);

}  // namespace gpuscope::format
