// The table of WASI's functions. Each is a C++ function whose parameters give the import's type.
#pragma once

#include <array>
#include <span>
#include <utility>

#include "common/wasm/types.hpp"
#include "vm/wasi/call.hpp"

namespace ferry::wasi {

struct Binding {
  const char* name;
  std::span<const ValueType> parameters;
  /// Returns for success, and throws Failure.
  void (*function)(Call& call, const Value* arguments);
};

template <auto function>
struct Adapter;

template <typename... Parameters, void (*function)(Call&, Parameters...)>
struct Adapter<function> {
  static constexpr std::array<ValueType, sizeof...(Parameters)> parameters = {
      value_type_of<Parameters>...};

  static void call(Call& call, [[maybe_unused]] const Value* arguments) {
    [&]<size_t... index>(std::index_sequence<index...>) {
      function(call, arguments[index].template as<Parameters>()...);
    }(std::index_sequence_for<Parameters...>{});
  }
};

#define FERRY_WASI_BINDING(function) \
  Binding { #function, Adapter<function>::parameters, Adapter<function>::call }

std::span<const Binding> descriptor_calls();
std::span<const Binding> path_calls();
std::span<const Binding> poll_calls();
std::span<const Binding> process_calls();
std::span<const Binding> status_calls();
std::span<const Binding> transfer_calls();

}  // namespace ferry::wasi
