// Opens the TCP connections that --connect gives a program.
#pragma once

#include <string>

#include "vm/support/descriptor.hpp"

namespace ferry::cli {

/// `address` is "HOST:PORT" or "[IPV6]:PORT". Throws UsageError if it is not, and Error if nothing
/// accepts within ten seconds.
Descriptor connect_to(const std::string& address);

}  // namespace ferry::cli
