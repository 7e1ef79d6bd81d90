// Typed access to the fields of untrusted JSON. A missing or null field gives its default, and one
// of the wrong type throws Error, naming it.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ferry {

class JsonFields {
 public:
  /// `object` must outlive this.
  explicit JsonFields(const nlohmann::json& object);

  /// Throws Error if `text` is not JSON, or is too long.
  static nlohmann::json parse(std::string_view text);

  const nlohmann::json* find(std::string_view key) const;
  std::optional<uint32_t> number(std::string_view key) const;
  bool flag(std::string_view key) const;
  /// Made printable, like `texts`.
  std::string text(std::string_view key) const;
  std::span<const nlohmann::json> list(std::string_view key, size_t limit) const;
  std::vector<uint32_t> numbers(std::string_view key, size_t limit) const;
  std::vector<std::string> texts(std::string_view key, size_t limit) const;
  void require_version(uint32_t version) const;

 private:
  const nlohmann::json& object_;
};

}  // namespace ferry
