// Reads the scripts of the WebAssembly test suite, by way of wabt's wast2json.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "common/wasm/types.hpp"

namespace ferry::spec {

/// An argument, or a pattern for a result. A funcref is null, and an externref is its number plus
/// one, or zero for null.
struct ScriptValue {
  ValueType type = ValueType::i32;
  Value value;
  Value mask;  ///< The bits that matter. Those of a NaN's sign and payload may not.

  bool matches(Value actual) const {
    return (actual.low & mask.low) == value.low && (actual.high & mask.high) == value.high;
  }
};

struct Action {
  bool gets_global = false;  ///< Otherwise it calls a function.
  std::string module;        ///< Empty for the latest.
  std::string field;
  std::vector<Value> arguments;
};

struct ScriptCommand {
  enum class Kind {
    module,           ///< Instantiate `bytes`, perhaps as `name`.
    register_module,  ///< Offer the exports of the module `name`, or the latest, as `text`.
    action,
    assert_return,
    assert_trap,  ///< `text` is the trap's, as for the next.
    assert_exhaustion,
    assert_exception,
    assert_refused,  ///< `bytes` is malformed or invalid.
    assert_unlinkable,
    assert_uninstantiable,
  };
  Kind kind = Kind::module;
  uint32_t line = 0;
  std::string name;
  std::string text;
  std::vector<uint8_t> bytes;
  Action action;
  std::vector<ScriptValue> expected;
};

/// The .wast files directly in `folder`, sorted.
std::vector<std::filesystem::path> find_scripts(const std::filesystem::path& folder);

/// Leaves out the cases that are about the text format. What wast2json makes of the script may lie
/// beside it, for scripts that an old one cannot read. Throws Error.
std::vector<ScriptCommand> read_script(const std::filesystem::path& path);

/// Empty if `results` match, or else what differs.
std::string mismatch(std::span<const ScriptValue> expected, std::span<const Value> results);

}  // namespace ferry::spec
