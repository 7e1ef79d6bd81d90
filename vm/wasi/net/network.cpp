// A guest's access to the network: its policy, and the look-ups of names that feed it.
#include "vm/wasi/net/network.hpp"

#include <netdb.h>

#include <atomic>

#include "common/base/background_thread.hpp"
#include "common/base/error.hpp"
#include "common/base/event.hpp"
#include "vm/wasi/call.hpp"
#include "vm/wasi/clock.hpp"

namespace ferry::wasi {
namespace {

/// A guest that keeps trying a refused address must not flood the resolver.
constexpr uint64_t lookup_pause = 5 * nanoseconds_per_second;

NameAnswer ask_resolver(const std::string& name) {
  addrinfo hints = {};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  NameAnswer answer{::getaddrinfo(name.c_str(), nullptr, &hints, &list), {}};
  if (answer.status != 0) return answer;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    auto address = Endpoint::of(*entry->ai_addr);
    if (!address) continue;
    address->port = 0;
    remember(answer.addresses, *address, NetPolicy::max_addresses_of_name);
  }
  ::freeaddrinfo(list);
  return answer;
}

}  // namespace

/// The resolver cannot be interrupted, so it runs on a thread that may outlive the guest.
struct Network::Lookup {
  std::string name;
  ferry::Event event;
  std::atomic<bool> done = false;
  NameAnswer answer;
};

std::shared_ptr<Network::Lookup> Network::begin_lookup(const std::string& name) try {
  for (const auto& lookup : lookups_) {
    if (lookup->name == name) return lookup;
  }
  std::erase_if(lookups_, [](const auto& lookup) { return lookup->done.load(); });
  require(lookups_.size() < max_lookups, EAGAIN);
  auto lookup = std::make_shared<Lookup>();
  lookup->name = name;
  background_thread([lookup] {
    lookup->answer = ask_resolver(lookup->name);
    lookup->done = true;
    lookup->event.set();
  }).detach();
  lookups_.push_back(lookup);
  return lookup;
} catch (const std::system_error& error) {
  throw Failure{error.code().value()};
}

NameAnswer Network::look_up(Call& call, const std::string& name) {
  NameAnswer answer;
  if (same_name(name, "localhost")) {
    for (const char* text : {"127.0.0.1", "::1"}) {
      answer.addresses.push_back(Endpoint::parse(text).value_or(Endpoint{}));
    }
  } else {
    const std::shared_ptr<Lookup> lookup = begin_lookup(name);
    while (!lookup->done) {
      std::vector<pollfd> files = {{lookup->event.file(), POLLIN, 0}};
      call.wait(files, std::nullopt);
    }
    std::erase_if(lookups_, [&](const auto& other) { return other == lookup; });
    answer = lookup->answer;
  }
  policy.learn(name, answer.addresses);
  return answer;
}

bool Network::allows(Call& call, const Endpoint& endpoint, AddressUse use) {
  if (policy.allows(endpoint, use)) return true;
  if (endpoint.is_wildcard()) return false;
  for (NetRule& rule : policy.rules) {
    if (rule.name.empty() || !rule.has_port(endpoint.port)) continue;
    if (now(CLOCK_MONOTONIC) < rule.next_lookup) continue;
    look_up(call, rule.name);
    rule.next_lookup = now(CLOCK_MONOTONIC) + lookup_pause;
    if (policy.allows(endpoint, use)) return true;
  }
  return false;
}

void suggest_address(Call& call, const char* was_refused, const std::string& address) {
  call.state().hints.give(address, fmt::format("The program {} {}: --allow-net {} allows it.",
                                               was_refused, address, address));
}

void refuse_address(Call& call, const char* was_refused, const std::string& address) {
  suggest_address(call, was_refused, address);
  throw Failure{EACCES};
}

SocketAddress load_address(Call& call, Address address, uint32_t size) {
  SocketAddress value = {};
  require(size >= sizeof value.any.sa_family && size <= sizeof(sockaddr_storage), EINVAL);
  std::memcpy(&value, call.input(address, size).data(), std::min<size_t>(size, sizeof value));
  const bool is_ipv4 = value.any.sa_family == family::ipv4;
  require(is_ipv4 || value.any.sa_family == family::ipv6, EAFNOSUPPORT);
  value.any.sa_family = is_ipv4 ? AF_INET : AF_INET6;
  require(size >= value.size(), EINVAL);
  return value;
}

void store_address(Call& call, SocketAddress value, Address address, Address size) {
  if (address == 0) return;
  const auto room = call.load<int32_t>(size);
  require(room >= 0, EINVAL);
  const uint32_t whole = value.any.sa_family == AF_UNSPEC ? 0 : value.size();
  value.any.sa_family = guest_family(value.any.sa_family);
  call.store_bytes(address, &value, std::min(whole, static_cast<uint32_t>(room)));
  call.store(size, whole);
}

}  // namespace ferry::wasi
