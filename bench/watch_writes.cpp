// Runs a WASI command with or without the write barrier, for interpreter.py to time.
//
//     ferry-watch-writes on|off APP.wasm [ARGS...]
//
// With the barrier on, each block is saved before its first write, as an undo log would save it,
// and watched again whenever the program calls the host.
#include <cstring>
#include <vector>

#include "common/base/file.hpp"
#include "vm/runtime/thread.hpp"
#include "vm/wasi/wasi.hpp"

namespace ferry {
namespace {

class Watcher : public WriteObserver, public Interceptor {
 public:
  explicit Watcher(Memory& memory) : memory_(memory) {}

  void before_write(uint32_t block) override {
    std::memcpy(saved_.data(), memory_.data() + size_t{block} * Memory::block_size, saved_.size());
    written_.push_back(block);
    ++reports_;
  }

  void before_effect(Thread&) override {
    for (const uint32_t block : written_) memory_.watch(block);
    written_.clear();
  }

  Trap intercept(Thread& thread, uint32_t function, std::span<const Value> arguments,
                 std::span<Value> results) override {
    return thread.call_body(function, arguments, results);
  }

  size_t reports() const { return reports_; }

 private:
  Memory& memory_;
  std::array<uint8_t, Memory::block_size> saved_{};
  std::vector<uint32_t> written_;
  size_t reports_ = 0;
};

int run(bool watching, const std::vector<std::string>& arguments) {
  WasiOptions options;
  options.arguments = arguments;
  const Wasi wasi(options);
  Instance instance(
      load_module(read_file(arguments[0])),
      [&](const Import& import) -> std::optional<External> { return wasi.find(import); },
      {.watch_writes = watching});
  Watcher watcher(instance.memory());
  instance.memory().set_observer(&watcher);
  instance.set_interceptor(&watcher);
  Trap trap = instance.initialize();
  if (trap == Trap::none) {
    const auto start = instance.module().find_export("_start", ExternalKind::function);
    if (!start) fail("{} exports no _start", arguments[0]);
    trap = Thread(instance).call(*start, {}, {});
  }
  if (trap != Trap::none && trap != Trap::exit) fail("{}", describe(trap));
  if (watching != (watcher.reports() != 0)) fail("{} blocks were reported", watcher.reports());
  return trap == Trap::exit ? wasi.exit_status() : 0;
}

}  // namespace
}  // namespace ferry

int main(int argc, char** argv) {
  try {
    if (argc < 3) ferry::fail("usage: ferry-watch-writes on|off APP.wasm [ARGS...]");
    return ferry::run(std::string_view(argv[1]) == "on", {argv + 2, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
