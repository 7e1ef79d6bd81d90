// A machine stack that is as deep as a guest's limits allow, whatever thread the host calls from.
#pragma once

#include "common/base/mapping.hpp"

namespace ferry {

class GuestStack {
 public:
  /// It costs memory only as far as it is used. Throws Error.
  explicit GuestStack(size_t size);

  /// `function` must not throw.
  void call(void (*function)(void*), void* argument);
  /// Whether a fault at `address` means that the stack is full.
  bool is_overflow(const void* address) const;

 private:
  Mapping mapping_;
};

}  // namespace ferry
