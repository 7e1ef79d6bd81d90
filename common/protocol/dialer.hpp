// Looks a server's name up, and connects to whichever of its addresses answers first.
#pragma once

#include <sys/socket.h>

#include <atomic>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/descriptor.hpp"
#include "common/protocol/address.hpp"

namespace ferry {

/// One of the numeric addresses that a name resolves to, with its port.
struct Endpoint {
  sockaddr_storage address;
  socklen_t size;

  bool loopback() const;
  std::string host() const;
};

struct Connection {
  Descriptor socket;
  bool loopback = false;
};

/// When a wait that began at `start` should next see whether the run is over. The longer it has
/// lasted, the less often, so that programs which wait for a slow server leave the CPU alone.
Time next_look(Time start);

/// Gives at least one endpoint. It waits for as long as the system's resolver does, which has time
/// limits of its own. Throws Error on failure, and soon after `stop` is set.
std::vector<Endpoint> resolve(const Address& address, const std::atomic<bool>& stop);

/// Tries the endpoints in their order, with overlapping attempts as in RFC 8305, and gives each at
/// least `patience`. It removes the one that answered and those that failed, so that the caller can
/// go on with the rest. Throws Error if none answers, and soon after `stop` is set.
Connection connect_first(std::vector<Endpoint>& endpoints, Clock::duration patience,
                         const std::atomic<bool>& stop);

/// Does both of the above.
Connection dial(const Address& address, Clock::duration patience, const std::atomic<bool>& stop);

}  // namespace ferry
