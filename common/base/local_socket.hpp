// Local sockets, by which one process hands open files to another.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "common/base/descriptor.hpp"

namespace ferry {

inline constexpr size_t max_files_at_once = 16;

/// `type` is socket(2)'s. Throws Error.
std::pair<Descriptor, Descriptor> socket_pair(int type);

/// Sends open files, or none, as one message. Never blocks. False, with errno, if it cannot.
bool send_files(const Descriptor& socket, std::span<const int> files);
/// Blocks for one message. Gives no files if it had none, or the sender has gone. Throws Error.
std::vector<Descriptor> receive_files(const Descriptor& socket);

}  // namespace ferry
