// How the probe reports: a line of JSON on stdout for each few facts.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace gpuscope::probe {

using Json = nlohmann::ordered_json;

// Prints the members of `facts` as one line, at once, so that they outlive a crash.
void Tell(const Json& facts);

// Tells {"error": why} and ends the process.
[[noreturn]] void GiveUp(const std::string& why);

// A file beside the probe.
std::string OwnFile(const std::string& name);

}  // namespace gpuscope::probe
