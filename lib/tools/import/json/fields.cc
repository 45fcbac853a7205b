#include "tools/import/json/fields.h"

#include <simdjson.h>

#include <string>

#include "absl/strings/str_format.h"
#include "core/base/text.h"
#include "tools/import/json/decimal.h"
#include "tools/import/json/splitter.h"

namespace gpuscope::import {
namespace {

namespace ondemand = simdjson::ondemand;
static_assert(kJsonPadding >= simdjson::SIMDJSON_PADDING);

absl::string_view View(std::string_view text) { return {text.data(), text.size()}; }

// The parser has made sure that the first byte is no space.
absl::string_view TokenOf(ondemand::value& value) {
  absl::string_view token = View(value.raw_json_token());
  while (token.size() > 1 && static_cast<unsigned char>(token.back()) <= ' ')
    token.remove_suffix(1);
  return token;
}

// Only launch sizes are wanted; tensor shapes would cost as much as all the rest.
bool ReadElements(absl::string_view key, ondemand::value& value, JsonFields& out) {
  if (key != "grid" && key != "block") return true;
  ondemand::array array;
  if (value.get_array().get(array) != simdjson::SUCCESS) return false;
  for (auto element : array) {
    ondemand::value number;
    if (element.get(number) != simdjson::SUCCESS) return false;
    out.list.push_back({key, TokenOf(number), JsonField::kElement});
  }
  return true;
}

bool ReadMembers(ondemand::object& object, JsonFields& out, JsonFields* inner) {
  for (auto member : object) {
    std::string_view key;
    ondemand::value value;
    if (member.unescaped_key().get(key) != simdjson::SUCCESS ||
        member.value().get(value) != simdjson::SUCCESS) {
      return false;
    }
    // Its type would be an error for the bare inf and nan that PyTorch can write.
    const char first = *value.raw_json_token().data();
    if (first == '"') {
      std::string_view text;
      if (value.get_string().get(text) != simdjson::SUCCESS) return false;
      out.list.push_back({View(key), View(text), JsonField::kText});
    } else if (first == '[') {
      if (!ReadElements(View(key), value, out)) return false;
    } else if (first != '{') {
      out.list.push_back({View(key), TokenOf(value), JsonField::kToken});
    } else if (inner != nullptr) {
      ondemand::object nested;
      if (value.get_object().get(nested) != simdjson::SUCCESS ||
          !ReadMembers(nested, *inner, nullptr)) {
        return false;
      }
    }
  }
  return true;
}

// Names reach these files unescaped: control characters, Windows paths, bytes of any encoding.
std::string Mended(absl::string_view text) {
  const std::string valid = base::ValidUtf8(text);
  std::string mended;
  bool in_string = false;
  for (size_t i = 0; i < valid.size(); ++i) {
    const char byte = valid[i];
    if (in_string && byte == '\\') {
      const bool is_kept = valid[i + 1] == '"' || valid[i + 1] == '\\';
      mended += is_kept ? valid.substr(i++, 2) : "\\\\";
    } else if (in_string && static_cast<unsigned char>(byte) < ' ') {
      absl::StrAppendFormat(&mended, "\\u%04x", byte);
    } else {
      mended += byte;
      in_string ^= byte == '"';
    }
  }
  return mended;
}

}  // namespace

std::optional<int64_t> JsonFields::Integer(absl::string_view key) const {
  const JsonField* field = Find(key);
  return field == nullptr ? std::nullopt : ParseDecimal(field->value);
}

struct JsonParser::State {
  bool Read(absl::string_view text) {
    object.fields.list.clear();
    object.inner.list.clear();
    ondemand::document document;
    ondemand::object members;
    return parser.iterate(text.data(), text.size(), text.size() + kJsonPadding).get(document) ==
               simdjson::SUCCESS &&
           document.get_object().get(members) == simdjson::SUCCESS &&
           ReadMembers(members, object.fields, &object.inner);
  }

  ondemand::parser parser;
  JsonObject object;
  std::string mended;
};

JsonParser::JsonParser() : state_(std::make_unique<State>()) {}
JsonParser::~JsonParser() = default;

const JsonObject* JsonParser::Parse(absl::string_view text) {
  if (state_->Read(text)) return &state_->object;
  state_->mended = Mended(text);
  const size_t size = state_->mended.size();
  state_->mended.append(kJsonPadding, ' ');
  return state_->Read({state_->mended.data(), size}) ? &state_->object : nullptr;
}

}  // namespace gpuscope::import
