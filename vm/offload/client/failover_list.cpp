#include "vm/offload/client/failover_list.hpp"

#include <algorithm>
#include <utility>

namespace ferry {

bool FailoverList::advance(const std::optional<std::string>& go_to,
                           std::span<const std::string> nodes) {
  if (++detours_ <= max_detours) {
    if (go_to) {
      sender_ = std::exchange(node_, *go_to);
      return placed_ = true;
    }
    failed_.push_back(node_);
    // A device that was sent to a dead node must not be sent there again, so it stays `placed_`.
    if (sender_) {
      node_ = *std::exchange(sender_, std::nullopt);
      return true;
    }
    for (size_t i = 0; i < nodes.size(); ++i) {
      node_ = nodes[(seed_ + i) % nodes.size()];
      if (std::ranges::count(failed_, node_) == 0) return true;
    }
  }
  settle();
  node_.clear();
  // The next round's nodes come in another order, since a round may end before the list does.
  seed_ += max_detours;
  return false;
}

void FailoverList::settle() {
  placed_ = false;
  sender_.reset();
  failed_.clear();
  detours_ = 0;
}

}  // namespace ferry
