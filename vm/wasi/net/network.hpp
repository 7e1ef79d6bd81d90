// A guest's access to the network: its policy, and the look-ups of names that feed it.
#pragma once

#include <memory>

#include "vm/wasi/abi.hpp"
#include "vm/wasi/net/policy.hpp"

namespace ferry::wasi {

class Call;

/// What a name resolves to.
struct NameAnswer {
  int status = 0;  ///< Zero, or getaddrinfo's error.
  std::vector<Endpoint> addresses;
};

class Network {
 public:
  static constexpr size_t max_lookups = 64;

  /// Waits for the resolver, through Call::wait. The caller has checked the name.
  NameAnswer look_up(Call& call, const std::string& name);

  /// As NetPolicy::allows. A guest may know an address without having looked its name up, so the
  /// names of the rules for this port are looked up before the answer is no.
  bool allows(Call& call, const Endpoint& endpoint, AddressUse use);

  NetPolicy policy;

 private:
  struct Lookup;
  std::shared_ptr<Lookup> begin_lookup(const std::string& name);

  /// Those whose answers nobody has taken. One that was interrupted is taken up again.
  std::vector<std::shared_ptr<Lookup>> lookups_;
};

/// Tells the user, once, that the program `was_refused` for want of `--allow-net address`.
void suggest_address(Call& call, const char* was_refused, const std::string& address);
/// The same, and then fails with EACCES.
[[noreturn]] void refuse_address(Call& call, const char* was_refused, const std::string& address);

/// Reads a guest's `struct sockaddr`, which must be IP's.
SocketAddress load_address(Call& call, Address address, uint32_t size);
/// As accept does: `size` holds the room at `address`, and gets the whole size. Null wants nothing.
void store_address(Call& call, SocketAddress value, Address address, Address size);

}  // namespace ferry::wasi
