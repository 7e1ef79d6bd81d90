// A module that runs as compiled code, with a memory and globals of its own.
#pragma once

#include <functional>
#include <string_view>

#include "common/base/mapping.hpp"
#include "translator/code_cache.hpp"
#include "vm/native/runner.hpp"

namespace ferry::test {

class PlainMemory final : public GuestMemory {
 public:
  explicit PlainMemory(const Module& module);

  uint8_t* base() override { return reservation_.data(); }
  uint32_t pages() override { return pages_; }
  std::optional<uint32_t> grow(uint32_t delta) override;
  Fault fault(uint64_t offset, bool is_write) noexcept override {
    return on_fault ? on_fault(offset, is_write) : Fault::out_of_bounds;
  }

  std::span<uint8_t> bytes() { return {base(), size_t{pages_} * page_size}; }
  /// As mprotect, for one WebAssembly page.
  void protect(uint32_t page, int protection);

  std::function<Fault(uint64_t, bool)> on_fault;

 private:
  Mapping reservation_;
  uint32_t pages_ = 0;
  uint32_t most_pages_;
};

/// A cache that lasts as long as the test program.
CodeCache& shared_cache(const std::string& compiler = "clang-19", int optimization = 3);

class NativeInstance {
 public:
  /// Compiles the exported functions and the start function, which it does not call.
  explicit NativeInstance(std::shared_ptr<const Module> loaded, CodeCache& cache = shared_cache(),
                          RunnerOptions options = {});
  explicit NativeInstance(std::string_view text, CodeCache& cache = shared_cache(),
                          RunnerOptions options = {});

  Outcome call(std::string_view name, const std::vector<Value>& arguments = {},
               uint32_t depth = 100'000);

  std::shared_ptr<const Module> module;
  PlainMemory memory;
  std::vector<Value> globals;
  Runner runner;
};

}  // namespace ferry::test
