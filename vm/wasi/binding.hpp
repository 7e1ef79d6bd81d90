// The table of the functions of WASI and of ferry.posix.v1. Each is a C++ function whose parameters
// give the import's type.
#pragma once

#include <array>
#include <span>
#include <string_view>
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

/// The function of the import `module`.`name`, or null. The lists are in binding.cpp.
const Binding* find_binding(std::string_view module, std::string_view name);

/// Runs the function of ferry.posix.v1 that a guest has named in a request. See abi.hpp.
void serve_request(Call& call, uint64_t name, uint64_t arguments);

std::span<const Binding> descriptor_calls();
std::span<const Binding> path_calls();
std::span<const Binding> poll_calls();
std::span<const Binding> process_calls();
std::span<const Binding> status_calls();
std::span<const Binding> transfer_calls();

// In net/ and hardware/.
std::span<const Binding> ioctl_calls();
std::span<const Binding> message_calls();
std::span<const Binding> name_calls();
std::span<const Binding> option_calls();
std::span<const Binding> socket_calls();
std::span<const Binding> standard_message_calls();
std::span<const Binding> standard_socket_calls();

std::span<const Binding> attribute_calls();
std::span<const Binding> lock_calls();
std::span<const Binding> mapping_calls();
std::span<const Binding> posix_descriptor_calls();
std::span<const Binding> posix_path_calls();
std::span<const Binding> posix_poll_calls();
std::span<const Binding> system_calls();

}  // namespace ferry::wasi
