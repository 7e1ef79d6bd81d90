// What a program needs of the offloader, behind an interface so that it links without one.
#pragma once

#include "vm/include/ferry/report.hpp"
#include "vm/runtime/instance.hpp"

namespace ferry::api {

/// See Offloader.
class ServerLink {
 public:
  virtual ~ServerLink() = default;
  virtual void prepare(InstanceOptions& options) const = 0;
  virtual void attach(Instance& instance) = 0;
  virtual void keep_private(uint32_t address, uint32_t size) = 0;
  virtual void release_private(uint32_t address, uint32_t size) = 0;
  virtual void keep_until_touched(uint32_t address, uint32_t size) = 0;
  virtual Report finish() = 0;
};

}  // namespace ferry::api
