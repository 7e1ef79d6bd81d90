// Finds the functions of WASI and of ferry.posix.v1 by name.
#include "vm/wasi/binding.hpp"

#include <bit>

#include "common/base/text.hpp"

namespace ferry::wasi {
namespace {

using BindingList = std::span<const Binding> (*)();

// clang-format off
constexpr BindingList standard_lists[] = {
    descriptor_calls,
    path_calls,
    poll_calls,
    process_calls,
    standard_message_calls,
    standard_socket_calls,
    status_calls,
    transfer_calls,
};

/// ferry.posix.v1.
constexpr BindingList posix_lists[] = {
    ioctl_calls,
    message_calls,
    name_calls,
    option_calls,
    socket_calls,
    attribute_calls,
    lock_calls,
    mapping_calls,
    posix_descriptor_calls,
    posix_path_calls,
    posix_poll_calls,
    system_calls,
};
// clang-format on

const Binding* find_among(std::span<const BindingList> lists, std::string_view name) {
  for (const BindingList list : lists) {
    for (const Binding& binding : list()) {
      if (name.starts_with(binding.name[0]) && name == binding.name) return &binding;
    }
  }
  return nullptr;
}

}  // namespace

const Binding* find_binding(std::string_view module, std::string_view name) {
  if (module == "wasi_snapshot_preview1") return find_among(standard_lists, name);
  return module == "ferry.posix.v1" ? find_among(posix_lists, name) : nullptr;
}

void serve_request(Call& call, uint64_t name, uint64_t arguments) {
  const auto text = std::bit_cast<Buffer>(name);
  const auto list = std::bit_cast<Buffer>(arguments);
  call.state().files.is_posix = true;
  if (text.size == 0) return;
  const Binding* binding = find_among(posix_lists, as_text(call.input(text.address, text.size)));
  require(binding != nullptr, ENOSYS);
  require(list.size == binding->parameters.size() * sizeof(uint64_t), EINVAL);
  std::vector<Value> values;
  for (const uint64_t bits : call.load_array<uint64_t>(list.address, list.size / 8)) {
    values.push_back(Value::of(bits));
  }
  binding->function(call, values.data());
}

}  // namespace ferry::wasi
