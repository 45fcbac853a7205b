// A host with a Protocol Buffers and an Abseil of its own, which it uses while the flusher uses
// ours.
#include <absl/container/flat_hash_map.h>
#include <google/protobuf/struct.pb.h>
#include <gpuscope/gpuscope.h>

#include <cstdio>
#include <string>

int main() {
  absl::flat_hash_map<std::string, double> seen;
  for (int i = 0; i < 2000; ++i) {
    GPUSCOPE("round trip");
    google::protobuf::Value value;
    value.set_number_value(i);
    if (!value.ParseFromString(value.SerializeAsString())) return 1;
    seen[value.DebugString()] = value.number_value();
    if (i % 500 == 0) gpuscope::Flush();
  }
  std::printf("%zu %d\n", seen.size(), GOOGLE_PROTOBUF_VERSION);
  return 0;
}
