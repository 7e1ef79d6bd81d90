// A module that runs as compiled code, with a memory and globals of its own.
#pragma once

#include <functional>
#include <string_view>

#include "common/base/mapping.hpp"
#include "server/runner/runner.hpp"
#include "translator/code_cache.hpp"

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

/// How a test's code is compiled. The cache lasts as long as the test program.
struct TestCompiler {
  std::string program = "clang-19";
  Effort most = Effort::full;
};

/// The sources of all the units that the server would compile for these functions.
std::vector<UnitSource> sources_for(const Module& module, std::span<const uint32_t> roots,
                                    Effort most = Effort::full);
/// The same, compiled.
std::vector<std::string> units_for(const Module& module, std::span<const uint32_t> roots,
                                   const TestCompiler& compiler = {});

class NativeInstance {
 public:
  /// Compiles the exported functions and the start function, which it does not call.
  explicit NativeInstance(std::shared_ptr<const Module> loaded, const TestCompiler& compiler = {},
                          RunnerOptions options = {});
  explicit NativeInstance(std::string_view text, const TestCompiler& compiler = {},
                          RunnerOptions options = {});

  Outcome call(std::string_view name, const std::vector<Value>& arguments = {},
               uint32_t depth = 100'000);

  std::shared_ptr<const Module> module;
  PlainMemory memory;
  std::vector<Value> globals;
  Runner runner;
};

}  // namespace ferry::test
