// Typed access to the fields of untrusted JSON.
#include "common/protocol/profile/json_fields.hpp"

#include "common/protocol/profile/profile.hpp"

namespace ferry {
namespace {

using nlohmann::json;

uint32_t as_number(const json& value, std::string_view key) {
  if (!value.is_number_unsigned() || value.get<uint64_t>() > UINT32_MAX) {
    fail("`{}` needs a whole number from 0 to {}", key, UINT32_MAX);
  }
  return value.get<uint32_t>();
}

std::string as_printable(const json& value, std::string_view key) {
  if (!value.is_string()) fail("`{}` needs a string", key);
  return printable(value.get_ref<const std::string&>());
}

}  // namespace

JsonFields::JsonFields(const json& object) : object_(object) {
  if (!object.is_object()) fail("expected a JSON object, and found {}", object.type_name());
}

json JsonFields::parse(std::string_view text) {
  if (text.size() > profile_limits::json_bytes) {
    fail("{} bytes of JSON, and the limit is {}", text.size(), profile_limits::json_bytes);
  }
  json value = json::parse(text, nullptr, false);
  if (value.is_discarded()) fail("not valid JSON");
  return value;
}

const json* JsonFields::find(std::string_view key) const {
  const auto found = object_.find(key);
  return found == object_.end() || found->is_null() ? nullptr : &*found;
}

std::optional<uint32_t> JsonFields::number(std::string_view key) const {
  const json* value = find(key);
  if (!value) return std::nullopt;
  return as_number(*value, key);
}

bool JsonFields::flag(std::string_view key) const {
  const json* value = find(key);
  if (value && !value->is_boolean()) fail("`{}` needs true or false", key);
  return value && value->get<bool>();
}

std::string JsonFields::text(std::string_view key) const {
  const json* value = find(key);
  return value ? as_printable(*value, key) : std::string();
}

std::span<const json> JsonFields::list(std::string_view key, size_t limit) const {
  const json* value = find(key);
  if (!value) return {};
  if (!value->is_array()) fail("`{}` needs an array", key);
  if (value->size() > limit) {
    fail("`{}` has {} entries, and the limit is {}", key, value->size(), limit);
  }
  return value->get_ref<const json::array_t&>();
}

std::vector<uint32_t> JsonFields::numbers(std::string_view key, size_t limit) const {
  std::vector<uint32_t> result;
  for (const json& value : list(key, limit)) result.push_back(as_number(value, key));
  return result;
}

std::vector<std::string> JsonFields::texts(std::string_view key, size_t limit) const {
  std::vector<std::string> result;
  for (const json& value : list(key, limit)) result.push_back(as_printable(value, key));
  return result;
}

void JsonFields::require_version(uint32_t version) const {
  const uint32_t found = number("version").value_or(0);
  if (found != version) fail("version {}, and this Ferry reads version {}", found, version);
}

}  // namespace ferry
