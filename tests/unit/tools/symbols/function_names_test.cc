// Tests how function names are shortened for display.
#include "tools/symbols/function_names.h"

#include <gtest/gtest.h>

namespace gpuscope::symbols {
namespace {

TEST(ShortFunctionName, KeepsOnlyTheQualifiedName) {
  const std::pair<const char*, const char*> cases[] = {
      {"main", "main"},
      {"llama_decode.cold", "llama_decode"},
      {"memcpy@@GLIBC_2.14", "memcpy"},
      {"_ZN5model5Cache4GrowEm.isra.0", "model::Cache::Grow"},
      {"_ZNKR5model5Cache4SizeEv", "model::Cache::Size"},
      {"_ZN12_GLOBAL__N_14WaitEv", "Wait"},
      {"_Z4NameB5cxx11v", "Name"},
      {"_Z6UploadIfESt6vectorIT_SaIS1_EEPKS1_", "Upload"},
      {"_ZNSt6vectorIiSaIiEED2Ev", "std::vector::~vector"},
      {"_ZZ4StepiENKUliE_clEi", "Step::{lambda#1}::operator()"},
      {"_ZlsIiEvR3LogT_", "operator<<"},
      {"_ZN3PtrixEi", "Ptr::operator[]"},
      {"_ZNK3PtrptEv", "Ptr::operator->"},
      {"_ZNK3PtrcvbEv", "Ptr::operator bool"},
      {"_ZN9operators3AddEv", "operators::Add"},
      {"Inlined<unsigned int>", "Inlined"},
      {"", ""},
      {"<(", "<("},
  };
  for (const auto& [symbol, name] : cases) EXPECT_EQ(ShortFunctionName(symbol), name) << symbol;
}

}  // namespace
}  // namespace gpuscope::symbols
