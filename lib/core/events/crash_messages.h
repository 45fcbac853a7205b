// Declares the messages of crash.proto, whose header is slow to compile.
#pragma once

namespace gpuscope::crashpb {

class Checkpoint;
class Decoder;
class OpenCall;

}  // namespace gpuscope::crashpb
