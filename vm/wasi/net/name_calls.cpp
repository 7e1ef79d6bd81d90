// The calls that give a guest the addresses of names and of the device's interfaces.
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include "common/base/error.hpp"
#include "vm/wasi/binding.hpp"

namespace ferry::wasi {
namespace {

constexpr uint32_t max_name_size = 254;

/// As in compiler/guest/net/interfaces.c.
struct InterfaceRecord {
  char name[IF_NAMESIZE];
  uint32_t index;
  uint32_t flags;
  SocketAddress addresses[3];  ///< Its own, the mask, and the broadcast address or the peer's.
};
static_assert(sizeof(InterfaceRecord) == 108);

SocketAddress guest_address(SocketAddress address) {
  address.any.sa_family = guest_family(address.any.sa_family);
  return address;
}

/// Stores the addresses, each in the room of an IPv6 one. `result` gets their number, or one of
/// getaddrinfo's errors, which are negative. The `port` is only for the hint.
void name_lookup(Call& call, Address text, uint32_t size, uint32_t port, Address addresses,
                 uint32_t capacity, Address result) {
  // NOLINTNEXTLINE(misc-redundant-expression): The values are the host library's choice.
  static_assert(EAI_NONAME == -2 && EAI_AGAIN == -3 && EAI_FAIL == -4, "as the guest has them");
  if (size == 0 || size > max_name_size) return call.store<int32_t>(result, EAI_NONAME);
  Network& network = call.state().network;
  const std::string asked = normal_name(call.path(text, size));
  const std::string name =
      same_name(asked, "localhost") ? asked : network.policy.lookup_name(asked);
  if (name.empty()) {
    refuse_address(call, "may not look up",
                   port == 0 ? asked + ":PORT" : fmt::format("{}:{}", asked, port));
  }
  const NameAnswer answer = network.look_up(call, name);
  if (answer.status == EAI_AGAIN) return call.store<int32_t>(result, EAI_AGAIN);
  if (answer.status != 0) {
    const bool is_unknown = answer.status == EAI_NONAME || answer.status == EAI_NODATA;
    return call.store<int32_t>(result, is_unknown ? EAI_NONAME : EAI_FAIL);
  }
  uint32_t count = 0;
  for (; count < answer.addresses.size() && count < capacity; ++count) {
    call.store(addresses + count * uint32_t{sizeof(SocketAddress)},
               guest_address(answer.addresses[count].address()));
  }
  call.store(result, count);
}

/// Gives a name that the guest has looked up, with its terminator. No resolver is asked, since the
/// question would carry an address of the guest's choice.
void name_of_address(Call& call, Address address, uint32_t size, Address buffer,
                     uint32_t capacity) {
  const auto endpoint = Endpoint::of(load_address(call, address, size).any);
  const std::string name = call.state().network.policy.name_of(endpoint.value_or(Endpoint{}));
  require(!name.empty(), ENOENT);
  require(name.size() < capacity, ERANGE);
  call.store_bytes(buffer, name.c_str(), name.size() + 1);
}

/// Stores as many records as fit, and gives the number of all. Each interface has one without an
/// address, and then one for each of its addresses.
void list_interfaces(Call& call, Address records, uint32_t capacity, Address result) {
  if (call.state().network.policy.rules.empty()) {
    call.state().hints.give(
        "--allow-net",
        "The program may not list the network's interfaces: any --allow-net allows it.");
    throw Failure{EACCES};
  }
  ifaddrs* list = nullptr;
  checked(::getifaddrs(&list));
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(list, ::freeifaddrs);
  uint32_t count = 0;
  for (; list != nullptr; list = list->ifa_next, ++count) {
    if (count >= capacity) continue;
    InterfaceRecord record = {{}, ::if_nametoindex(list->ifa_name), list->ifa_flags, {}};
    std::strncpy(record.name, list->ifa_name, sizeof record.name - 1);
    SocketAddress* next = record.addresses;
    for (const sockaddr* address : {list->ifa_addr, list->ifa_netmask, list->ifa_broadaddr}) {
      const auto endpoint = address == nullptr ? std::nullopt : Endpoint::of(*address);
      if (endpoint) *next = guest_address(endpoint->address());
      ++next;
    }
    call.store(records + count * uint32_t{sizeof record}, record);
  }
  call.store(result, count);
}

}  // namespace

std::span<const Binding> name_calls() {
  static constexpr Binding calls[] = {FERRY_WASI_BINDING(name_lookup),
                                      FERRY_WASI_BINDING(name_of_address),
                                      FERRY_WASI_BINDING(list_interfaces)};
  return calls;
}

}  // namespace ferry::wasi
