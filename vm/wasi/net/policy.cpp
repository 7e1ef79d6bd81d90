// Which addresses and names a guest may use.
#include "vm/wasi/net/policy.hpp"

#include <algorithm>
#include <charconv>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace ferry::wasi {
namespace {

/// The resolver would read "127.1" or "0x7f000001" as an address, so a name's last label must not
/// look like a number.
bool is_host_name(std::string_view name) {
  if (name.ends_with('.')) name.remove_suffix(1);
  const std::string_view last = name.substr(name.rfind('.') + 1);
  return name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == name.npos &&
         last.find_first_not_of("0123456789") != last.npos && !last.starts_with("0x");
}

bool covers(const Endpoint& allowed, const Endpoint& wanted, AddressUse use) {
  // A socket on :: serves both families, so it includes every other address.
  if (allowed.is_wildcard()) {
    return use == AddressUse::serve && (!allowed.is_ipv4() || wanted.is_ipv4());
  }
  return allowed.ip == wanted.ip && (allowed.scope == 0 || allowed.scope == wanted.scope);
}

bool has_host(const NetRule& rule, const Endpoint& wanted, AddressUse use) {
  for (const Endpoint& allowed : rule.addresses) {
    if (covers(allowed, wanted, use)) return true;
  }
  return rule.any_host && use == AddressUse::reach;
}

}  // namespace

NetRule::NetRule(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const std::string_view digits = colon == text.npos ? "" : text.substr(colon + 1);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);

  any_host = host == "*";
  any_port = digits == "*";
  const char* last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, port);
  bool valid = any_port || (error == std::errc{} && end == last);
  valid &= bracketed == (host.find(':') != host.npos);
  if (const auto address = Endpoint::parse(std::string(host))) {
    addresses.push_back(*address);
  } else if (!any_host) {
    name = normal_name(host);
    valid &= is_host_name(name);
  }
  if (valid) return;
  fail("`{}` is not an address; write HOST:PORT, such as broker.lan:1883, [::1]:80 or 10.0.0.5:*",
       printable(text));
}

std::string normal_name(std::string_view name) {
  std::string normal(name);
  for (char& letter : normal) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return normal;
}

bool same_name(std::string_view first, std::string_view second) {
  if (first.ends_with('.')) first.remove_suffix(1);
  if (second.ends_with('.')) second.remove_suffix(1);
  return first == second && !first.empty();
}

void remember(std::vector<Endpoint>& recent, const Endpoint& endpoint, size_t most) {
  if (!recent.empty() && recent.back() == endpoint) return;
  std::erase(recent, endpoint);
  if (recent.size() == most) recent.erase(recent.begin());
  recent.push_back(endpoint);
}

bool NetPolicy::allows(const Endpoint& endpoint, AddressUse use) const {
  for (const NetRule& rule : rules) {
    if (rule.has_port(endpoint.port) && has_host(rule, endpoint, use)) return true;
  }
  return false;
}

bool NetPolicy::allows_group(const Endpoint& group) const {
  for (const NetRule& rule : rules) {
    if (has_host(rule, group, AddressUse::reach)) return true;
  }
  return false;
}

std::string NetPolicy::lookup_name(const std::string& name) const {
  bool any_host = false;
  for (const NetRule& rule : rules) {
    if (same_name(rule.name, name)) return rule.name;
    any_host |= rule.any_host;
  }
  return any_host ? name : "";
}

std::string NetPolicy::name_of(const Endpoint& endpoint) const {
  for (const NetRule& rule : rules) {
    if (!rule.name.empty() && has_host(rule, endpoint, AddressUse::reach)) return rule.name;
  }
  return "";
}

void NetPolicy::learn(const std::string& name, std::span<const Endpoint> addresses) {
  for (NetRule& rule : rules) {
    if (!same_name(rule.name, name)) continue;
    for (const Endpoint& address : addresses) {
      // Resolvers answer 0.0.0.0 for names that they block. That is no leave to serve everyone.
      if (!address.is_wildcard()) remember(rule.addresses, address, max_addresses_of_name);
    }
  }
}

}  // namespace ferry::wasi
