// Under TLS the gateway stands between a device and its worker, so that no worker holds a key.
#pragma once

#include "common/base/channel.hpp"

namespace ferry {

/// Carries bytes both ways, holding few, until either side hangs up. The device then still gets
/// the worker's last words.
void relay(Channel device, Channel worker) noexcept;

/// Sends what is queued, and lets the other side close first: closing a socket that has unread
/// bytes would discard what was sent.
void hang_up_gently(Channel& channel) noexcept;

}  // namespace ferry
