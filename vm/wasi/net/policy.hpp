// Which addresses and names a guest may use. docs/network.md gives the rules.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "vm/wasi/net/endpoint.hpp"

namespace ferry::wasi {

enum class AddressUse : uint8_t {
  reach,  ///< To connect or send to it, and to take datagrams from it.
  serve,  ///< To bind to it, and to deal with whoever turns up there.
};

/// One `--allow-net`.
struct NetRule {
  /// Throws Error unless `text` is HOST:PORT.
  explicit NetRule(std::string_view text);

  bool has_port(uint16_t wanted) const { return any_port || port == wanted; }

  /// Empty unless the host is a name.
  std::string name;
  /// The host, or what its name has resolved to, the latest last. Their ports are zero.
  std::vector<Endpoint> addresses;
  uint16_t port = 0;
  bool any_host = false;
  bool any_port = false;
  /// When, on the monotonic clock, a refusal is next worth a look-up of the name.
  uint64_t next_lookup = 0;
};

/// In lower case, as names are compared and looked up.
std::string normal_name(std::string_view name);

/// Whether they differ at most by a final dot.
bool same_name(std::string_view first, std::string_view second);

/// Puts `endpoint` last, once, and drops the first if there are then more than `most`.
void remember(std::vector<Endpoint>& recent, const Endpoint& endpoint, size_t most);

struct NetPolicy {
  static constexpr size_t max_addresses_of_name = 256;

  bool allows(const Endpoint& endpoint, AddressUse use) const;
  /// Whether a rule has this multicast address, with any port.
  bool allows_group(const Endpoint& group) const;
  /// The spelling under which `name` may be looked up, or an empty one.
  std::string lookup_name(const std::string& name) const;
  /// A name that has resolved to the address, or an empty one.
  std::string name_of(const Endpoint& endpoint) const;

  /// Lets the rules for `name` cover what it has resolved to.
  void learn(const std::string& name, std::span<const Endpoint> addresses);

  std::vector<NetRule> rules;
};

}  // namespace ferry::wasi
