// C++'s threads, futures, condition variables and thread-local objects.
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <future>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

std::atomic<int> made, destroyed;

struct Counted {
  Counted() { ++made; }
  ~Counted() { destroyed += uses; }
  int uses = 0;
};
thread_local Counted counted;

int main() {
  std::mutex mutex;
  std::condition_variable changed;
  int turn = 0;
  std::vector<std::thread> threads;
  for (int own = 7; own >= 0; --own) {
    threads.emplace_back([&, own] {
      counted.uses += own;
      std::unique_lock lock(mutex);
      changed.wait(lock, [&] { return turn == own; });
      std::printf("%d ", turn++);
      changed.notify_all();
    });
  }
  for (std::thread& thread : threads) thread.join();
  std::printf("made %d, destroyed %d\n", made.load(), destroyed.load());

  std::promise<int> promise;
  auto doubled = std::async(std::launch::async, [&] { return 2 * promise.get_future().get(); });
  std::printf("early %d\n",
              doubled.wait_for(std::chrono::milliseconds(1)) == std::future_status::ready);
  promise.set_value(21);
  std::printf("%d\n", doubled.get());
  try {
    std::async(std::launch::async, [] { throw std::runtime_error("from afar"); }).get();
  } catch (const std::exception& error) {
    std::puts(error.what());
  }
  std::printf("cores %d\n", std::thread::hardware_concurrency() > 0);
  std::thread([] {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }).detach();
}
