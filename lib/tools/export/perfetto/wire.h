// Builds a protobuf message field by field, for a schema that this project does not own.
#pragma once

#include <google/protobuf/io/coded_stream.h>

#include <cstdint>
#include <string>

#include "absl/base/casts.h"
#include "absl/strings/string_view.h"

namespace gpuscope::exporter {

class Message {
 public:
  Message& Varint(int field, uint64_t value) {
    AppendVarint(field << 3 | kVarint);
    AppendVarint(value);
    return *this;
  }
  Message& Fixed64(int field, uint64_t value) {
    uint8_t bytes[sizeof value];
    AppendVarint(field << 3 | kFixed64);
    Append(bytes, Coder::WriteLittleEndian64ToArray(value, bytes));
    return *this;
  }
  Message& Double(int field, double value) {
    return Fixed64(field, absl::bit_cast<uint64_t>(value));
  }
  Message& Bytes(int field, absl::string_view bytes) {
    AppendVarint(field << 3 | kDelimited);
    AppendVarint(bytes.size());
    bytes_.append(bytes.data(), bytes.size());
    return *this;
  }
  Message& Nested(int field, const Message& message) { return Bytes(field, message.bytes_); }
  Message& Clear() {
    bytes_.clear();
    return *this;
  }

  const std::string& bytes() const { return bytes_; }

 private:
  using Coder = google::protobuf::io::CodedOutputStream;
  enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2 };

  void AppendVarint(uint64_t value) {
    uint8_t bytes[10];
    Append(bytes, Coder::WriteVarint64ToArray(value, bytes));
  }
  void Append(const uint8_t* first, const uint8_t* end) {
    bytes_.append(reinterpret_cast<const char*>(first), end - first);
  }

  std::string bytes_;
};

}  // namespace gpuscope::exporter
