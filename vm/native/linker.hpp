// Loads the units of one instance, and keeps their calls of one another up to date.
#pragma once

#include <atomic>
#include <forward_list>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "common/wasm/module.hpp"
#include "vm/native/native_abi.h"
#include "vm/native/unit_image.hpp"

namespace ferry {

/// Thread-safe, also while compiled code runs. That code must have ended before this does.
class Linker {
 public:
  /// `table` has the function, or null_function, in each element of table 0. It is empty if calls
  /// through the table must all go to `call`. The slots and bypasses of `instance` are set here.
  Linker(const Module& module, const FerryInstance& instance, std::span<const uint32_t> table);

  /// Loads a unit of this module, which is trusted as a plugin is. A function that has code already
  /// keeps it. Returns the functions that are new. Throws Error.
  std::vector<uint32_t> add(std::string_view library);

  /// Null for a function that has no code.
  const FerryFunction* find(uint32_t function) const {
    return functions_[function].compiled.load(std::memory_order_acquire);
  }
  /// Whether `address` is in a unit. Safe in a signal handler.
  bool holds(uintptr_t address) const;

  /// While this is on, compiled code calls the function by way of `gate`, which may be null.
  void intercept(uint32_t function, bool on, FerryGate* gate);
  /// Table 0 may no longer hold what it did.
  void forget_table();

 private:
  struct Function {
    std::atomic<const FerryFunction*> compiled = nullptr;
    bool intercepted = false;
    /// The links and slots that wait for its code.
    std::vector<FerryCode**> users;
    /// FerryFunction's `intercepted`, in each unit that defines it.
    std::vector<unsigned char*> flags;
  };
  struct Loaded {
    UnitImage image;
    const Loaded* next;
  };

  const Module& module_;
  FerryInstance instance_;
  std::vector<FerrySlot> slots_;
  std::vector<FerryBypass> bypasses_;
  std::vector<Function> functions_;
  std::forward_list<Loaded> units_;
  std::atomic<const Loaded*> newest_ = nullptr;
  std::atomic<bool> table_forgotten_ = false;
  std::mutex mutex_;
};

}  // namespace ferry
