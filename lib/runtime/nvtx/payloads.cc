#include "runtime/nvtx/payloads.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtPayload.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "runtime/scopes/thread_records.h"

namespace gpuscope::runtime {
namespace {

constexpr size_t kMaxPayloadBytes = 1 << 16;
constexpr size_t kMaxSchemaEntries = 256;  // later entries of a schema are ignored

struct Name {
  void Set(const char* name) {
    size = static_cast<uint8_t>(strnlen(name, sizeof text));
    std::memcpy(text, name, size);
  }
  gpuscope_text View() const { return {text, size}; }

  uint8_t size;
  char text[63];
};

enum class Form : uint8_t { kUnknown, kSigned, kUnsigned, kFloat, kText, kEnum };

struct Field {
  Name name;
  uint64_t enum_id;
  uint32_t offset;
  uint32_t size;
  Form form;
};

struct Schema {
  size_t bytes;  // 0 if not given
  size_t count;
  Field fields[kMaxPayloadFields];
};

struct Enumeration {
  size_t bytes;
  size_t count;
  uint64_t values[kMaxPayloadFields];
  Name names[kMaxPayloadFields];
};

std::atomic<uint64_t> dynamic_ids{0};

// Entries are written once, before they are published, and never removed.
template <class Value, size_t kSize>
class Registry {
 public:
  // An `id` of 0 asks for a new one.
  uint64_t Add(uint32_t domain, uint64_t id, const Value& value) {
    const size_t slot = claimed_.fetch_add(1, std::memory_order_relaxed);
    if (slot >= kSize) {
      CountLoss(base::Loss::kNameTableFull);
      return 0;
    }
    if (id == 0) id = NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START + dynamic_ids.fetch_add(1);
    values_[slot] = value;
    keys_[slot].domain = domain;
    keys_[slot].id.store(id, std::memory_order_release);
    return id;
  }

  // The latest registration wins: a module that is loaded again registers again.
  const Value* Find(uint32_t domain, uint64_t id) const {
    if (id == 0) return nullptr;
    for (size_t slot = std::min(claimed_.load(std::memory_order_relaxed), kSize); slot-- > 0;) {
      const Key& key = keys_[slot];
      if (key.id.load(std::memory_order_acquire) == id && key.domain == domain) {
        return &values_[slot];
      }
    }
    return nullptr;
  }

 private:
  struct Key {
    std::atomic<uint64_t> id;
    uint32_t domain;
  };

  std::atomic<size_t> claimed_;
  Key keys_[kSize];
  Value values_[kSize];
};

// All zero until used, so they need no constructor and take no memory.
Registry<Schema, 256> schemas;
Registry<Enumeration, 64> enumerations;

struct Type {
  Form form;
  size_t bytes;
};

Type TypeOf(uint64_t type) {
  switch (type) {
    case NVTX_PAYLOAD_ENTRY_TYPE_CHAR:
    case NVTX_PAYLOAD_ENTRY_TYPE_INT8:
      return {Form::kSigned, 1};
    case NVTX_PAYLOAD_ENTRY_TYPE_UCHAR:
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT8:
    case NVTX_PAYLOAD_ENTRY_TYPE_BYTE:
      return {Form::kUnsigned, 1};
    case NVTX_PAYLOAD_ENTRY_TYPE_SHORT:
    case NVTX_PAYLOAD_ENTRY_TYPE_INT16:
      return {Form::kSigned, 2};
    case NVTX_PAYLOAD_ENTRY_TYPE_USHORT:
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT16:
      return {Form::kUnsigned, 2};
    case NVTX_PAYLOAD_ENTRY_TYPE_INT:
    case NVTX_PAYLOAD_ENTRY_TYPE_INT32:
      return {Form::kSigned, 4};
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT:
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT32:
      return {Form::kUnsigned, 4};
    case NVTX_PAYLOAD_ENTRY_TYPE_LONG:
    case NVTX_PAYLOAD_ENTRY_TYPE_LONGLONG:
    case NVTX_PAYLOAD_ENTRY_TYPE_INT64:
      return {Form::kSigned, 8};
    case NVTX_PAYLOAD_ENTRY_TYPE_ULONG:
    case NVTX_PAYLOAD_ENTRY_TYPE_ULONGLONG:
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT64:
    case NVTX_PAYLOAD_ENTRY_TYPE_SIZE:
    case NVTX_PAYLOAD_ENTRY_TYPE_ADDRESS:
      return {Form::kUnsigned, 8};
    case NVTX_PAYLOAD_ENTRY_TYPE_FLOAT:
    case NVTX_PAYLOAD_ENTRY_TYPE_FLOAT32:
      return {Form::kFloat, 4};
    case NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE:
    case NVTX_PAYLOAD_ENTRY_TYPE_FLOAT64:
      return {Form::kFloat, 8};
    default:
      return {Form::kUnknown, 0};
  }
}

// An enumeration may be registered after the schema; until then its size is 0.
Type TypeOf(uint32_t domain, const nvtxPayloadSchemaEntry_t& entry) {
  const uint64_t layout =
      entry.flags & ~uint64_t{NVTX_PAYLOAD_ENTRY_FLAG_HIDE | NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE};
  if (layout != 0) return {Form::kUnknown, 0};
  if (entry.type == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING ||
      entry.type == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8) {
    const bool embedded = entry.arrayOrUnionDetail - 1 < kMaxPayloadBytes;
    return embedded ? Type{Form::kText, entry.arrayOrUnionDetail} : Type{Form::kUnknown, 0};
  }
  if (entry.type < NVTX_PAYLOAD_SCHEMA_ID_STATIC_START) return TypeOf(entry.type);
  const Enumeration* const enumeration = enumerations.Find(domain, entry.type);
  return {Form::kEnum, enumeration == nullptr ? 0 : enumeration->bytes};
}

// An entry with no offset follows the one before, whose size must then be known.
void LayOut(uint32_t domain, absl::Span<const nvtxPayloadSchemaEntry_t> entries, size_t packing,
            Schema& schema) {
  size_t next = 0;
  for (const nvtxPayloadSchemaEntry_t& entry : entries) {
    if (entry.type == NVTX_PAYLOAD_ENTRY_TYPE_INVALID || schema.count == kMaxPayloadFields) return;
    const Type type = TypeOf(domain, entry);
    size_t offset = entry.offset;
    if (offset == 0 && next != 0) {
      const size_t alignment = type.form == Form::kText ? 1 : std::min(type.bytes, packing);
      offset = alignment == 0 ? kMaxPayloadBytes : (next + alignment - 1) / alignment * alignment;
    }
    const bool placed = offset < kMaxPayloadBytes;
    next = placed && type.bytes != 0 ? offset + type.bytes : kMaxPayloadBytes;
    if (!placed || type.form == Form::kUnknown || entry.name == nullptr) continue;
    if ((entry.flags & NVTX_PAYLOAD_ENTRY_FLAG_HIDE) != 0) continue;
    Field& field = schema.fields[schema.count++];
    field = {{},
             entry.type,
             static_cast<uint32_t>(offset),
             static_cast<uint32_t>(type.bytes),
             type.form};
    field.name.Set(entry.name);
  }
}

// Both CUDA platforms are little-endian.
uint64_t ReadBits(const char* data, size_t size) {
  uint64_t bits = 0;
  std::memcpy(&bits, data, size);
  return bits;
}

double ReadFloat(const char* data, size_t size) {
  float narrow = 0;
  double wide = 0;
  std::memcpy(size == sizeof narrow ? static_cast<void*>(&narrow) : &wide, data, size);
  return size == sizeof narrow ? narrow : wide;
}

bool DecodeField(uint32_t domain, const Field& field, const char* payload, size_t payload_bytes,
                 gpuscope_arg& out) {
  const Enumeration* const enumeration =
      field.form == Form::kEnum ? enumerations.Find(domain, field.enum_id) : nullptr;
  const size_t size = enumeration != nullptr ? enumeration->bytes : field.size;
  if (size == 0 || field.offset + size > payload_bytes) return false;
  const char* const data = payload + field.offset;
  out.key = field.name.View();
  if (field.form == Form::kText) {
    out.type = GPUSCOPE_ARG_TEXT;
    out.value.as_text = {data, strnlen(data, size)};
  } else if (field.form == Form::kFloat) {
    out.type = GPUSCOPE_ARG_DOUBLE;
    out.value.as_double = ReadFloat(data, size);
  } else if (field.form == Form::kSigned) {
    const size_t spare_bits = 64 - 8 * size;
    out.type = GPUSCOPE_ARG_INT;
    out.value.as_int = static_cast<int64_t>(ReadBits(data, size) << spare_bits) >> spare_bits;
  } else {
    out.type = GPUSCOPE_ARG_UINT;
    out.value.as_uint = ReadBits(data, size);
  }
  for (size_t i = 0; enumeration != nullptr && i < enumeration->count; ++i) {
    if (enumeration->values[i] != out.value.as_uint) continue;
    out.type = GPUSCOPE_ARG_TEXT;
    out.value.as_text = enumeration->names[i].View();
    break;
  }
  return true;
}

}  // namespace

uint64_t RegisterPayloadSchema(uint32_t domain, const nvtxPayloadSchemaAttr_t* attributes) {
  const auto has = [&](uint64_t field) { return (attributes->fieldMask & field) != 0; };
  if (attributes == nullptr || !has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES) ||
      attributes->entries == nullptr) {
    return 0;
  }
  Schema schema{};
  const bool is_static = attributes->type == NVTX_PAYLOAD_SCHEMA_TYPE_STATIC;
  if (is_static && has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE)) {
    schema.bytes = attributes->payloadStaticSize;
  }
  if (is_static || attributes->type == NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC) {
    // Without a count, the list ends at an entry with no type.
    const bool counted = has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES);
    const size_t count = std::min(counted ? attributes->numEntries : SIZE_MAX, kMaxSchemaEntries);
    const bool packed = has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT) && attributes->packAlign != 0;
    LayOut(domain, {attributes->entries, count}, packed ? attributes->packAlign : SIZE_MAX, schema);
  }
  return schemas.Add(
      domain, has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID) ? attributes->schemaId : 0, schema);
}

uint64_t RegisterPayloadEnum(uint32_t domain, const nvtxPayloadEnumAttr_t* attributes) {
  constexpr uint64_t kNeeded = NVTX_PAYLOAD_ENUM_ATTR_FIELD_ENTRIES |
                               NVTX_PAYLOAD_ENUM_ATTR_FIELD_NUM_ENTRIES |
                               NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE;
  if (attributes == nullptr || (attributes->fieldMask & kNeeded) != kNeeded ||
      attributes->entries == nullptr || attributes->sizeOfEnum - 1 >= sizeof(uint64_t)) {
    return 0;
  }
  Enumeration enumeration{};
  enumeration.bytes = attributes->sizeOfEnum;
  for (size_t i = 0; i < std::min(attributes->numEntries, kMaxPayloadFields); ++i) {
    if (attributes->entries[i].name == nullptr) continue;
    enumeration.values[enumeration.count] = attributes->entries[i].value;
    enumeration.names[enumeration.count++].Set(attributes->entries[i].name);
  }
  const bool has_id = (attributes->fieldMask & NVTX_PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID) != 0;
  return enumerations.Add(domain, has_id ? attributes->schemaId : 0, enumeration);
}

size_t DecodePayloads(uint32_t domain, const nvtxPayloadData_t* payloads, size_t count,
                      absl::Span<gpuscope_arg> arguments) {
  size_t filled = 0;
  for (size_t i = 0; payloads != nullptr && i < std::min(count, kMaxPayloadFields); ++i) {
    const nvtxPayloadData_t& payload = payloads[i];
    const Schema* const schema = schemas.Find(domain, payload.schemaId);
    if (schema == nullptr || payload.payload == nullptr) continue;
    const size_t bytes = payload.size == SIZE_MAX ? schema->bytes : payload.size;
    for (size_t f = 0; f < schema->count && filled < arguments.size(); ++f) {
      const auto* const data = static_cast<const char*>(payload.payload);
      if (DecodeField(domain, schema->fields[f], data, bytes, arguments[filled])) ++filled;
    }
  }
  return filled;
}

}  // namespace gpuscope::runtime
