// Connects to NATS, and owns the objects of its C library.
#pragma once

#include <nats/nats.h>

#include <memory>

#include "common/base/error.hpp"
#include "server/cluster/nats_servers.hpp"

namespace ferry::cluster {

/// How long NATS may keep a node waiting, at any step.
inline constexpr int64_t patience_ms = 2000;

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

inline void check(natsStatus status, const char* doing) {
  if (status != NATS_OK) fail("cannot {}: {}", doing, natsStatus_GetText(status));
}

/// Calls a function of the library that gives a new object through its first parameter.
template <typename Object, typename Create, typename... Arguments>
Owned<Object> make(const char* doing, Create create, void (*destroy)(Object*),
                   Arguments... arguments) {
  Object* object = nullptr;
  check(create(&object, arguments...), doing);
  return {object, destroy};
}

/// Connects to the first of the servers that lets the node in. Throws Error.
Owned<natsConnection> connect(const NatsServers& servers);

}  // namespace ferry::cluster
