// Reads a function's type in the form that messages print it.
#include "vm/api/type_text.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace ferry::api {
namespace {

class TypeReader {
 public:
  explicit TypeReader(std::string_view text) : text_(text), rest_(text) {}

  FunctionType function_type() {
    FunctionType type;
    expect(take("("));
    type.parameters = list();
    expect(take("->"));
    type.results = take("(") ? list() : std::vector{value_type()};
    expect(take("") && rest_.empty());
    return type;
  }

 private:
  std::vector<ValueType> list() {
    std::vector<ValueType> types;
    while (!take(")")) {
      expect(types.empty() || take(","));
      types.push_back(value_type());
    }
    return types;
  }

  ValueType value_type() {
    using enum ValueType;
    for (const ValueType type : {i32, i64, f32, f64, v128, externref}) {
      if (take(to_string(type))) return type;
    }
    refuse();
  }

  /// Skips spaces in any case.
  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(bool found) const {
    if (!found) refuse();
  }

  [[noreturn]] void refuse() const {
    fail("\"{}\" is not a type like \"(i32, i32) -> f64\" or \"() -> ()\"", printable(text_));
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

FunctionType parse_function_type(std::string_view text) { return TypeReader(text).function_type(); }

}  // namespace ferry::api
