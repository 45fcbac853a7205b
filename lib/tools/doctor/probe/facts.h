// How the probe reports to the doctor: it prints JSON objects on stdout, one to a line, and the
// doctor merges their members, the "facts".
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace gpuscope::probe {

using Json = nlohmann::ordered_json;

// Prints the object `facts` as one line, unbuffered, so that a later crash does not lose it.
void EmitFacts(const Json& facts);

// Emits {"error": message} and exits with status 1.
[[noreturn]] void ExitWithError(const std::string& message);

std::string PathBesideProbe(const std::string& name);

}  // namespace gpuscope::probe
