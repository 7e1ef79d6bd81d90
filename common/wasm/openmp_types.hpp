// OpenMP's imports and the guest functions that they call, as a WebAssembly module sees them.
#pragma once

#include <optional>
#include <span>

#include "common/wasm/module.hpp"
#include "common/wasm/openmp_abi.hpp"
#include "common/wasm/openmp_guest.hpp"

namespace ferry::omp {

inline FunctionType type_of(Import import) {
  const auto spelled = [](std::string_view letters) {
    std::vector<ValueType> types;
    for (const char letter : letters) {
      types.push_back(letter == 'i' ? ValueType::i32 : ValueType::i64);
    }
    return types;
  };
  return {spelled(info(import).parameters), spelled(info(import).result)};
}

inline const FunctionType& type_of(Signature signature) {
  using enum ValueType;
  static const FunctionType types[] = {{{i32}, {}}, {{i32, i32}, {}}, {{i32, i64, i64, i32}, {}}};
  return types[static_cast<size_t>(signature)];
}

/// What `function` is, if it is one of OpenMP's imports and has the right type.
inline std::optional<Import> import_of(const Module& module, uint32_t function) {
  if (function >= module.imported_functions()) return std::nullopt;
  const ferry::Import& source = module.import_of(function);
  const std::optional<Import> import = find_import(source.module, source.name);
  return import && module.type_of(function) == type_of(*import) ? import : std::nullopt;
}

/// An argument of an import that is the table index of a function for it to call.
struct Callback {
  uint32_t argument;
  Signature signature;
};

inline std::span<const Callback> callbacks_of(Import import) {
  using enum Signature;
  static constexpr Callback of_loop[] = {{0, range}, {3, two_addresses}, {4, two_addresses}};
  static constexpr Callback of_body[] = {{0, one_address}};
  if (import == Import::parallel_for) return of_loop;
  if (import == Import::parallel || import == Import::task_spawn) return of_body;
  return {};
}

}  // namespace ferry::omp
