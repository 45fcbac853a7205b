#include "core/api_names.h"

#include <initializer_list>
#include <utility>

namespace sim {
namespace {

// Removes a trailing "_v" followed by at least `min_digits` digits.
std::string WithoutVersion(const std::string& name, size_t min_digits) {
  const size_t mark = name.rfind("_v");
  const bool versioned = mark != name.npos && name.size() - mark - 2 >= min_digits &&
                         name.find_first_not_of("0123456789", mark + 2) == name.npos;
  return versioned ? name.substr(0, mark) : name;
}

std::vector<ApiName>* MakeTable(std::initializer_list<std::pair<uint32_t, const char*>> entries) {
  auto* table = new std::vector<ApiName>;
  for (const auto& [id, full] : entries) {
    if (id >= table->size()) table->resize(id + 1);
    ApiName& name = (*table)[id];
    name.full = full;
    name.function = WithoutVersion(name.full, 4);
    const size_t flavour = name.function.find("_pt");  // _ptsz or _ptds
    name.per_thread = flavour != std::string::npos;
    name.base = WithoutVersion(name.function.substr(0, flavour), 1);
  }
  return table;
}

}  // namespace

const std::vector<ApiName>& ApiNames(CUpti_CallbackDomain domain) {
  static const auto* const runtime = MakeTable({
#include "runtime_callback_names.inc"
  });
  static const auto* const driver = MakeTable({
#include "driver_callback_names.inc"
  });
  static const auto* const none = MakeTable({});
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) return *runtime;
  return domain == CUPTI_CB_DOMAIN_DRIVER_API ? *driver : *none;
}

const ApiName* FindApi(CUpti_CallbackDomain domain, uint32_t id) {
  const std::vector<ApiName>& names = ApiNames(domain);
  return id < names.size() && !names[id].full.empty() ? &names[id] : nullptr;
}

}  // namespace sim
