// A CUPTI that gives its client what tap.cc wrote down.
#pragma once

#include <string>

namespace player {

// Before the client attaches. It also sets the variables with which the recording was made.
// Both functions throw std::exception if the recording is bad.
void Load(const std::string& path);

// Makes the callbacks in their order, and at their pace. Those from the last forced flush on are
// left until the client forces one, since only then does it expect unfinished records.
void Play();

}  // namespace player
