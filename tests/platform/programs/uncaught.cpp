// Leaves an exception uncaught, in the way that its argument names.
#include <cstdio>
#include <stdexcept>
#include <string>
#include <thread>

namespace plant {
struct Overheat : std::runtime_error {
  using runtime_error::runtime_error;
};
}  // namespace plant

[[gnu::noinline]] void overheat() { throw plant::Overheat("90 degrees"); }
[[gnu::noinline]] void promise_not_to() noexcept { overheat(); }

int main(int, char** argv) {
  const std::string way = argv[1];
  std::printf("before");
  if (way == "main") overheat();
  if (way == "noexcept") promise_not_to();
  if (way == "thread") std::thread(overheat).join();
  if (way == "handler") {
    std::set_terminate([] {
      std::fflush(stdout);
      std::fprintf(stderr, "own handler %d\n", std::current_exception() != nullptr);
      std::abort();
    });
    overheat();
  }
  if (way == "number") throw 7;
  if (way == "terminate") std::terminate();
  return std::stoi(way);
}
