// A decoded and validated WebAssembly module.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/wasm/types.hpp"

namespace ferry {

/// A global's first value, a segment's offset, or an entry of an element segment.
struct ConstantExpression {
  enum class Kind : uint8_t {
    value,     ///< `value`; zero for a null reference.
    global,    ///< The value of the imported global `index`.
    function,  ///< A reference to the function `index`.
    /// Arithmetic on imported globals, at the byte offset `index`. Any other has become a `value`.
    computed,
  };
  Kind kind = Kind::value;
  uint32_t index = 0;
  Value value;
};

struct Import {
  std::string_view module;
  std::string_view name;
  ExternalKind kind = ExternalKind::function;
  uint32_t index = 0;  ///< Into Module's functions, tables, tags or globals, where its type is.
};

struct Export {
  std::string_view name;
  ExternalKind kind = ExternalKind::function;
  uint32_t index = 0;
};

struct LocalGroup {
  uint32_t count = 0;
  ValueType type = ValueType::i32;
};

struct Function {
  uint32_t type_index = 0;
  uint32_t local_count = 0;        ///< Parameters included.
  std::vector<LocalGroup> locals;  ///< Those after the parameters; see Module::local_types.
  std::span<const uint8_t> body;   ///< Instructions, with the last `end`. Empty for an import.
  std::string_view name;           ///< From the name section, or empty.
  std::string_view linked_name;    ///< What it is imported or first exported as, or empty.

  bool imported() const { return body.empty(); }
};

struct Global {
  ValueType type = ValueType::i32;
  bool is_mutable = false;
  std::optional<ConstantExpression> initial;  ///< An import has none.
  std::string_view name;

  /// Its first value, if that is a number or a null reference that the module gives itself.
  std::optional<Value> initial_value() const {
    if (!initial || initial->kind != ConstantExpression::Kind::value) return std::nullopt;
    return initial->value;
  }
};

enum class SegmentMode : uint8_t { active, passive, declarative };

struct ElementSegment {
  SegmentMode mode = SegmentMode::active;
  ValueType type = ValueType::funcref;
  uint32_t table = 0;
  ConstantExpression offset;
  std::vector<ConstantExpression> entries;
};

struct DataSegment {
  SegmentMode mode = SegmentMode::active;
  ConstantExpression offset;
  std::span<const uint8_t> bytes;
  std::string_view name;
};

struct CustomSection {
  std::string_view name;
  std::span<const uint8_t> content;  ///< What follows the name.
  std::span<const uint8_t> whole;    ///< From the section's id to its end.
};

/// Every span and string view points into `bytes`. Names are UTF-8 but otherwise arbitrary: pass
/// them through `printable` before showing them. In each index space the imports come first.
struct Module {
  Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  std::vector<uint8_t> bytes;
  std::vector<FunctionType> types;
  /// For each type, the index of the first type that equals it.
  std::vector<uint32_t> canonical_types;
  std::vector<Import> imports;  ///< In the module's order, all kinds together.
  std::vector<Function> functions;
  std::vector<TableType> tables;
  std::optional<Limits> memory;
  std::vector<uint32_t> tags;  ///< The index of each one's type.
  std::vector<Global> globals;
  std::vector<Export> exports;
  std::optional<uint32_t> start;
  std::vector<ElementSegment> elements;
  std::vector<DataSegment> data;
  std::vector<CustomSection> custom_sections;

  /// For each imported function, its place in `imports`.
  std::vector<uint32_t> function_imports;
  uint32_t imported_globals = 0;
  bool imports_memory = false;

  uint32_t imported_functions() const { return static_cast<uint32_t>(function_imports.size()); }
  /// `function` must be imported.
  const Import& import_of(uint32_t function) const { return imports[function_imports[function]]; }
  const FunctionType& type_of(uint32_t function) const {
    return types[functions[function].type_index];
  }
  /// The tag's payload is its parameters. It has no results.
  const FunctionType& type_of_tag(uint32_t tag) const { return types[tags[tag]]; }
  bool has_shared_memory() const { return memory && memory->shared; }
  /// Whether each thread has its own value of the global, as if it had an instance to itself.
  bool is_per_thread(uint32_t global) const {
    return has_shared_memory() && global >= imported_globals && globals[global].is_mutable;
  }
  /// Parameters first.
  std::vector<ValueType> local_types(uint32_t function) const;
  /// The name section's name, else that of an import or export, else "func[INDEX]". Printable.
  std::string function_name(uint32_t function) const;

  /// For each function, whether an element segment or a global holds a reference to it.
  std::vector<bool> referenced_functions() const;

  std::optional<uint32_t> find_export(std::string_view name, ExternalKind kind) const;
  /// The first of that name, or null.
  const CustomSection* find_custom_section(std::string_view name) const;
};

/// The message reads "at byte 1234 (0x4d2): ...".
class LoadError : public Error {
 public:
  LoadError(size_t offset, std::string_view message);
  size_t offset() const { return offset_; }

 private:
  size_t offset_;
};

/// Decodes and validates. Throws LoadError.
std::shared_ptr<const Module> load_module(std::vector<uint8_t> bytes);
/// As load_module, for bytes that it has accepted in another process: bodies are not checked again.
std::shared_ptr<const Module> reload_module(std::vector<uint8_t> bytes);

}  // namespace ferry
