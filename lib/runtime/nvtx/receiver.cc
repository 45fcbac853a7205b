#include "runtime/nvtx/receiver.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>

#include <algorithm>
#include <cstdint>

#include "core/base/text.h"
#include "runtime/nvtx/payloads.h"
#include "runtime/scopes/thread_records.h"

namespace gpuscope::runtime {
namespace {

// Handles of domains and registered strings are ids in the NameRegistry.
constexpr uint32_t kRegistryFull = UINT32_MAX;

uint32_t IdOf(const void* handle) {
  return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(handle));
}

// Extended payloads, and the name for an event that consists only of them.
struct Payloads {
  const nvtxPayloadData_t* data = nullptr;
  size_t count = 0;
  const char* name = nullptr;
};

// A message in any of NVTX's forms.
class Message {
 public:
  explicit Message(const char* text) { Set(text); }
  explicit Message(const wchar_t* text) { Set(text); }
  explicit Message(Payloads payloads) : extended_(payloads) { Set(payloads.name); }
  explicit Message(const nvtxEventAttributes_t* attributes) {
    if (attributes == nullptr || attributes->size < sizeof *attributes) return;
    if (attributes->messageType == NVTX_MESSAGE_TYPE_ASCII) Set(attributes->message.ascii);
    if (attributes->messageType == NVTX_MESSAGE_TYPE_UNICODE) Set(attributes->message.unicode);
    if (attributes->messageType == NVTX_MESSAGE_TYPE_REGISTERED) {
      name_id_ = IdOf(attributes->message.registered);
    }
    SetPayload(*attributes);
  }
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;

  absl::string_view text() const { return text_; }

  uint64_t Record(events::EventKind kind, nvtxDomainHandle_t domain, uint64_t id = 0) const {
    events::Event event(kind);
    event.id = id;
    event.name = text_;
    event.name_id = name_id_;
    event.domain_id = IdOf(domain);
    if (payload_.key.size != 0) event.arguments = {&payload_, 1};
    gpuscope_arg decoded[kMaxPayloadFields];
    if (extended_.count != 0) {
      event.arguments = {decoded, DecodePayloads(IdOf(domain), extended_.data, extended_.count,
                                                 absl::MakeSpan(decoded))};
    }
    return RecordEvent(event);
  }

 private:
  void Set(const char* text) {
    if (text != nullptr) text_ = text;
  }

  void Set(const wchar_t* text) {
    size_t size = 0;
    for (; text != nullptr && *text != 0; ++text) {
      if (size + base::kMaxUtf8Bytes > sizeof converted_) {
        CountLoss(base::Loss::kTextTruncated);
        break;
      }
      char bytes[base::kMaxUtf8Bytes];
      const size_t count = base::EncodeUtf8(static_cast<char32_t>(*text), bytes);
      std::copy_n(bytes, count, converted_ + size);
      size += count;
    }
    text_ = {converted_, size};
  }

  void SetPayload(const nvtxEventAttributes_t& attributes) {
    const auto set = [&](uint32_t type, auto& member, auto value) {
      payload_.key = {"payload", 7};
      payload_.type = type;
      member = value;
    };
    const auto& in = attributes.payload;
    auto& out = payload_.value;
    switch (attributes.payloadType) {
      case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64:
        return set(GPUSCOPE_ARG_UINT, out.as_uint, in.ullValue);
      case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32:
        return set(GPUSCOPE_ARG_UINT, out.as_uint, in.uiValue);
      case NVTX_PAYLOAD_TYPE_INT64:
        return set(GPUSCOPE_ARG_INT, out.as_int, in.llValue);
      case NVTX_PAYLOAD_TYPE_INT32:
        return set(GPUSCOPE_ARG_INT, out.as_int, in.iValue);
      case NVTX_PAYLOAD_TYPE_DOUBLE:
        return set(GPUSCOPE_ARG_DOUBLE, out.as_double, in.dValue);
      case NVTX_PAYLOAD_TYPE_FLOAT:
        return set(GPUSCOPE_ARG_DOUBLE, out.as_double, in.fValue);
      case NVTX_PAYLOAD_TYPE_EXT:
        extended_.data = reinterpret_cast<const nvtxPayloadData_t*>(in.ullValue);
        extended_.count = attributes.reserved0 > 0 ? attributes.reserved0 : 0;
        return;
      default:
        return;
    }
  }

  absl::string_view text_;
  uint32_t name_id_ = 0;
  gpuscope_arg payload_{};
  Payloads extended_;
  char converted_[2048];
};

// Each domain has its own stack of pushes. A push and its pop carry the same token, the domain and
// the depth, so that losing one record does not shift the rest. Domains that share a slot still
// match correctly as long as their ranges nest.
struct PushStack {
  uint32_t depth;
  // The innermost run of levels whose pushes were dropped, so that their pops need no record. The
  // flusher ignores the pops of any earlier run.
  uint32_t dropped_from;
  uint32_t dropped_until;
};
constexpr uint32_t kPushStacks = 17;
__thread PushStack push_stacks[kPushStacks] __attribute__((tls_model("initial-exec")));

PushStack& StackOf(nvtxDomainHandle_t domain) {
  return push_stacks[domain == nullptr ? 0 : 1 + IdOf(domain) % (kPushStacks - 1)];
}

uint64_t PushToken(nvtxDomainHandle_t domain, uint32_t depth) {
  return uint64_t{IdOf(domain)} << 24 | (depth & 0xFFFFFF);
}

// Push and pop return what they do with no tool attached, so that the host sees no change.
template <class Text>
int DomainPush(nvtxDomainHandle_t domain, Text text) {
  PushStack& stack = StackOf(domain);
  const uint32_t depth = stack.depth++;
  if (Message(text).Record(events::EventKind::kPush, domain, PushToken(domain, depth)) == 0) {
    if (stack.dropped_until != depth) stack.dropped_from = depth;
    stack.dropped_until = depth + 1;
  }
  return NVTX_NO_PUSH_POP_TRACKING;
}

int DomainPop(nvtxDomainHandle_t domain) {
  if (PushStack& stack = StackOf(domain); stack.depth > 0) {
    const uint32_t depth = --stack.depth;
    if (depth >= stack.dropped_from && depth < stack.dropped_until) {
      stack.dropped_until = depth;
    } else {
      RecordEnd(events::kPop, PushToken(domain, depth));
      if (depth < stack.dropped_from) stack.dropped_from = stack.dropped_until = 0;
    }
  }
  return NVTX_NO_PUSH_POP_TRACKING;
}

template <class Text>
nvtxRangeId_t DomainStart(nvtxDomainHandle_t domain, Text text) {
  const uint64_t id = NewRangeId();
  return Message(text).Record(events::EventKind::kRangeBegin, domain, id) != 0 ? id : 0;
}

void DomainEnd(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t id) {
  if (id != 0) RecordEnd(events::kRangeEnd, id);
}

template <class Text>
void DomainMark(nvtxDomainHandle_t domain, Text text) {
  Message(text).Record(events::EventKind::kMark, domain);
}

template <class Text>
void NameThread(uint32_t thread, Text text) {
  Message(text).Record(events::EventKind::kThreadName, nullptr, thread);
}

template <class Text>
void* Register(Text text) {
  uint32_t id = RegisterName({Message(text).text(), {}, 0});
  if (id == 0) {
    CountLoss(base::Loss::kNameTableFull);
    id = kRegistryFull;
  }
  return reinterpret_cast<void*>(uintptr_t{id});
}

template <class Text>
nvtxDomainHandle_t CreateDomain(Text text) {
  return static_cast<nvtxDomainHandle_t>(Register(text));
}

template <class Text>
nvtxStringHandle_t RegisterString(nvtxDomainHandle_t /*domain*/, Text text) {
  return static_cast<nvtxStringHandle_t>(Register(text));
}

template <class Text>
void Mark(Text text) {
  DomainMark(nullptr, text);
}
template <class Text>
nvtxRangeId_t Start(Text text) {
  return DomainStart(nullptr, text);
}
template <class Text>
int Push(Text text) {
  return DomainPush(nullptr, text);
}

// An end record has no room for arguments, so the payloads of a pop or end become a mark inside the
// range.
void MarkPayloads(nvtxDomainHandle_t domain, const nvtxPayloadData_t* data, size_t count) {
  if (data != nullptr && count != 0) DomainMark(domain, Payloads{data, count, "payload"});
}

// One of a module's tables of function pointers. NVTX turns entries that stay unset into no-ops.
class HandlerTable {
 public:
  HandlerTable(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &table_, &size_) == 0) size_ = 0;
  }

  template <class Result, class... Args>
  void Set(unsigned id, Result (*handler)(Args...)) const {
    if (id < size_ && table_[id] != nullptr) {
      *table_[id] = reinterpret_cast<NvtxFunctionPointer>(handler);
    }
  }

 private:
  NvtxFunctionTable table_ = nullptr;
  unsigned size_ = 0;
};

}  // namespace

bool InstallNvtxHandlers(void* get_export_table) {
  using Ascii = const char*;
  using Wide = const wchar_t*;
  using Ex = const nvtxEventAttributes_t*;
  const auto* const callbacks = static_cast<const NvtxExportTableCallbacks*>(
      reinterpret_cast<NvtxGetExportTableFunc_t>(get_export_table)(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return false;

  const HandlerTable core(*callbacks, NVTX_CB_MODULE_CORE);
  core.Set(NVTX_CBID_CORE_MarkEx, Mark<Ex>);
  core.Set(NVTX_CBID_CORE_MarkA, Mark<Ascii>);
  core.Set(NVTX_CBID_CORE_MarkW, Mark<Wide>);
  core.Set(NVTX_CBID_CORE_RangeStartEx, Start<Ex>);
  core.Set(NVTX_CBID_CORE_RangeStartA, Start<Ascii>);
  core.Set(NVTX_CBID_CORE_RangeStartW, Start<Wide>);
  core.Set(
      NVTX_CBID_CORE_RangeEnd, +[](nvtxRangeId_t id) { DomainEnd(nullptr, id); });
  core.Set(NVTX_CBID_CORE_RangePushEx, Push<Ex>);
  core.Set(NVTX_CBID_CORE_RangePushA, Push<Ascii>);
  core.Set(NVTX_CBID_CORE_RangePushW, Push<Wide>);
  core.Set(
      NVTX_CBID_CORE_RangePop, +[] { return DomainPop(nullptr); });
  core.Set(NVTX_CBID_CORE_NameOsThreadA, NameThread<Ascii>);
  core.Set(NVTX_CBID_CORE_NameOsThreadW, NameThread<Wide>);

  const HandlerTable domains(*callbacks, NVTX_CB_MODULE_CORE2);
  domains.Set(NVTX_CBID_CORE2_DomainMarkEx, DomainMark<Ex>);
  domains.Set(NVTX_CBID_CORE2_DomainRangeStartEx, DomainStart<Ex>);
  domains.Set(NVTX_CBID_CORE2_DomainRangeEnd, DomainEnd);
  domains.Set(NVTX_CBID_CORE2_DomainRangePushEx, DomainPush<Ex>);
  domains.Set(NVTX_CBID_CORE2_DomainRangePop, DomainPop);
  domains.Set(NVTX_CBID_CORE2_DomainRegisterStringA, RegisterString<Ascii>);
  domains.Set(NVTX_CBID_CORE2_DomainRegisterStringW, RegisterString<Wide>);
  domains.Set(NVTX_CBID_CORE2_DomainCreateA, CreateDomain<Ascii>);
  domains.Set(NVTX_CBID_CORE2_DomainCreateW, CreateDomain<Wide>);
  return true;
}

bool InstallNvtxExtensionHandlers(void* module_info) {
  const auto& module = *static_cast<const nvtxExtModuleInfo_t*>(module_info);
  if (module.moduleId != NVTX_EXT_PAYLOAD_MODULEID || module.segmentsCount == 0) return false;
  const auto set = [segment = module.segments[0]](size_t id, auto* handler) {
    if (id < segment.slotCount) segment.functionSlots[id] = reinterpret_cast<intptr_t>(handler);
  };
  using Domain = nvtxDomainHandle_t;
  using Data = const nvtxPayloadData_t*;
  // Only these versions lay out schemas as our header does. The payloads of others are not read.
  if (module.compatId == 0x0103 || module.compatId == 0x0104) {
    set(
        NVTX3EXT_CBID_nvtxPayloadSchemaRegister,
        +[](Domain domain, const nvtxPayloadSchemaAttr_t* schema) {
          return RegisterPayloadSchema(IdOf(domain), schema);
        });
    set(
        NVTX3EXT_CBID_nvtxPayloadEnumRegister,
        +[](Domain domain, const nvtxPayloadEnumAttr_t* enumeration) {
          return RegisterPayloadEnum(IdOf(domain), enumeration);
        });
  }
  set(NVTX3EXT_CBID_nvtxMarkPayload, MarkPayloads);
  set(
      NVTX3EXT_CBID_nvtxRangePushPayload, +[](Domain domain, Data data, size_t count) {
        return DomainPush(domain, Payloads{data, count});
      });
  set(
      NVTX3EXT_CBID_nvtxRangePopPayload, +[](Domain domain, Data data, size_t count) {
        MarkPayloads(domain, data, count);
        return DomainPop(domain);
      });
  set(
      NVTX3EXT_CBID_nvtxRangeStartPayload, +[](Domain domain, Data data, size_t count) {
        return DomainStart(domain, Payloads{data, count});
      });
  set(
      NVTX3EXT_CBID_nvtxRangeEndPayload,
      +[](Domain domain, nvtxRangeId_t id, Data data, size_t count) {
        MarkPayloads(domain, data, count);
        DomainEnd(domain, id);
      });
  return true;
}

}  // namespace gpuscope::runtime
