// A guest whose functions are C++ closures, so that ThreadSanitizer sees all that they share.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <vector>

#include "vm/openmp/runtime.hpp"

namespace ferry::omp::test {

/// Throw it from guest code to trap.
struct Trapped {};

class NativeGuest;

/// One worker's view of the imports. Each throws Trapped when the runtime says to unwind.
struct Member {
  NativeGuest& guest;
  unsigned worker;

  template <typename... Arguments>
  uint64_t operator()(Import import, Arguments... arguments) const;

  /// As compiled code creates a task: `entry` gets the address of a copy of `data`, in guest memory
  /// if the task is queued.
  template <typename Data>
  void spawn(uint32_t entry, const Data& data, uint32_t flags = 0) const;
};

class NativeGuest : public Guest {
 public:
  using Arguments = std::span<const uint64_t>;
  using Code = std::function<void(Member, Arguments)>;

  /// Memory from here up is the test's own.
  static constexpr uint32_t stack_top = 4 << 20;

  explicit NativeGuest(Options options) : runtime(*this, options) { stacks_[0] = {0, stack_top}; }

  /// Returns the function's table index. Not to be called inside a region.
  uint32_t define(Code code) {
    table_.push_back(std::move(code));
    return static_cast<uint32_t>(table_.size() - 1);
  }

  /// Defines the entry of tasks whose data is a `Data`.
  template <typename Data>
  uint32_t define_task(std::function<void(Member, Data)> body) {
    return define([this, body](Member self, Arguments arguments) {
      // A task that runs at once has its data on the host's stack.
      const bool in_guest = arguments[0] < stack_top;
      body(self, in_guest ? at<Data>(arguments[0]) : *reinterpret_cast<Data*>(arguments[0]));
    });
  }

  Member main() { return {*this, 0}; }

  /// False if the region trapped.
  bool parallel(const std::function<void(Member)>& body, uint32_t threads = 0) {
    const uint64_t arguments[] = {define([body](Member self, Arguments) { body(self); }), 0,
                                  threads};
    uint64_t unused = 0;
    return runtime.invoke(0, Import::parallel, arguments, unused);
  }

  template <typename Type>
  Type& at(uint64_t address) {
    return *reinterpret_cast<Type*>(reinterpret_cast<uint8_t*>(memory_.data()) + address);
  }

  void begin_team(unsigned /*size*/) override {}
  void end_team() override { interrupted_ = false; }
  Stack stack(unsigned worker) override { return stacks_[worker]; }
  void set_stack(unsigned worker, Stack stack) override { stacks_[worker] = stack; }
  bool call(unsigned worker, uint32_t index, Signature /*signature*/,
            Arguments arguments) override {
    if (interrupted_) return false;
    try {
      table_.at(index)({*this, worker}, arguments);
      return true;
    } catch (const Trapped&) {
      return false;
    }
  }
  uint8_t* writable(unsigned /*worker*/, uint32_t address, uint32_t size) override {
    return uint64_t{address} + size <= memory_size ? &at<uint8_t>(address) : nullptr;
  }
  bool cancelled(unsigned /*worker*/) override { return cancel; }
  void interrupt(unsigned /*worker*/) override { interrupted_ = true; }

  std::atomic<bool> cancel = false;
  Runtime runtime;

 private:
  static constexpr uint32_t memory_size = stack_top + 4096;

  std::vector<uint64_t> memory_ = std::vector<uint64_t>(memory_size / 8);
  std::vector<Code> table_;
  std::array<Stack, max_team_size> stacks_;
  std::atomic<bool> interrupted_ = false;
};

template <typename... Arguments>
uint64_t Member::operator()(Import import, Arguments... arguments) const {
  const uint64_t words[max_parameters] = {static_cast<uint64_t>(arguments)...};
  uint64_t result = 0;
  if (!guest.runtime.invoke(worker, import, words, result)) throw Trapped{};
  return result;
}

template <typename Data>
void Member::spawn(uint32_t entry, const Data& data, uint32_t flags) const {
  if (const uint64_t room = (*this)(Import::task_reserve, sizeof data, flags)) {
    guest.at<Data>(room) = data;
    (*this)(Import::task_spawn, entry, room);
    return;
  }
  const uint64_t address = reinterpret_cast<uintptr_t>(&data);
  if (!guest.call(worker, entry, Signature::one_address, {&address, 1})) throw Trapped{};
  (*this)(Import::task_end);
}

}  // namespace ferry::omp::test
