// Reads and computes the expressions that give globals and segments their values.
#pragma once

#include <cstdint>
#include <functional>

#include "common/wasm/byte_reader.hpp"
#include "common/wasm/module.hpp"

namespace ferry {

/// Reads up to and with the `end`. Throws LoadError unless that makes one constant of `type`.
ConstantExpression read_constant_expression(const Module& module, ByteReader& input,
                                            ValueType type);

/// The value of an expression of the kind `computed`. `global` gives those of imported globals.
Value compute(const Module& module, const ConstantExpression& expression,
              const std::function<Value(uint32_t)>& global);

}  // namespace ferry
