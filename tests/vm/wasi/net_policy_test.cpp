// The rules of --allow-net. No socket is opened here.
#include <gtest/gtest.h>

#include "common/base/error.hpp"
#include "vm/wasi/net/policy.hpp"

namespace ferry::wasi {
namespace {

Endpoint endpoint_at(const std::string& host, uint16_t port = 0) {
  Endpoint endpoint = Endpoint::parse(host).value_or(Endpoint{});
  endpoint.port = port;
  return endpoint;
}

/// "r" if the rule lets a guest reach the address, and "s" if it lets it serve there.
std::string uses_under(const char* rule, const char* host, uint16_t port) {
  const NetPolicy policy{{NetRule(rule)}};
  return std::string(policy.allows(endpoint_at(host, port), AddressUse::reach) ? "r" : "") +
         (policy.allows(endpoint_at(host, port), AddressUse::serve) ? "s" : "");
}

TEST(NetPolicy, AnAddressAllowsItselfAlone) {
  EXPECT_EQ(uses_under("192.0.2.1:80", "192.0.2.1", 80), "rs");
  EXPECT_EQ(uses_under("192.0.2.1:80", "::ffff:192.0.2.1", 80), "rs");
  EXPECT_EQ(uses_under("[::ffff:192.0.2.1]:*", "192.0.2.1", 81), "rs");
  EXPECT_EQ(uses_under("192.0.2.1:80", "::192.0.2.1", 80), "");
  EXPECT_EQ(uses_under("192.0.2.1:80", "192.0.2.1", 81), "");
  EXPECT_EQ(uses_under("192.0.2.1:0", "192.0.2.1", 80), "");
  EXPECT_EQ(uses_under("192.0.2.1:80", "192.0.2.2", 80), "");
  EXPECT_EQ(uses_under("192.0.2.1:80", "0.0.0.0", 80), "");
  EXPECT_EQ(uses_under("[fe80::1%lo]:80", "fe80::1%lo", 80), "rs");
  EXPECT_EQ(uses_under("[fe80::1%lo]:80", "fe80::1", 80), "");
}

TEST(NetPolicy, AWildcardAddressOnlyServesAndAStarOnlyReaches) {
  EXPECT_EQ(uses_under("0.0.0.0:80", "0.0.0.0", 80), "s");
  EXPECT_EQ(uses_under("0.0.0.0:80", "127.0.0.1", 80), "s");
  EXPECT_EQ(uses_under("0.0.0.0:80", "::", 80), "");
  EXPECT_EQ(uses_under("[::]:80", "0.0.0.0", 80), "s");
  EXPECT_EQ(uses_under("*:443", "2001:db8::1", 443), "r");
  EXPECT_EQ(uses_under("*:443", "2001:db8::1", 80), "");
}

TEST(NetPolicy, ANameKeepsItsLatestAddresses) {
  NetPolicy policy{{NetRule("Broker.test:1883")}};
  EXPECT_EQ(policy.lookup_name("broker.test."), "broker.test");
  EXPECT_EQ(policy.lookup_name("a.broker.test"), "");
  for (size_t i = 0; i <= NetPolicy::max_addresses_of_name; ++i) {
    policy.learn("broker.test", std::array{endpoint_at(fmt::format("2001:db8::{}", i))});
  }
  EXPECT_FALSE(policy.allows(endpoint_at("2001:db8::0", 1883), AddressUse::reach));
  EXPECT_TRUE(policy.allows(endpoint_at("2001:db8::1", 1883), AddressUse::reach));
}

TEST(NetPolicy, MalformedRulesAreRefused) {
  for (const char* text : {"", "*", "host", ":80", "host:", "host:http", "host:65536", "host:-1",
                           "::1:80", "[host]:80", "[::g]:80", "127.1:80", "0x7f000001:80",
                           "192.0.2.256:80", "192.0.2.0/24:80", "*.test:80", "tcp://host:80"}) {
    EXPECT_THROW(NetRule{text}, Error) << text;
  }
}

}  // namespace
}  // namespace ferry::wasi
