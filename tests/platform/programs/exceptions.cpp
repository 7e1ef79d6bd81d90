// C++ exceptions, from the program and from its libraries. Without SERIAL, in threads too.
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <functional>
#include <future>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <typeinfo>
#include <vector>

struct Noisy {
  const char* name;
  ~Noisy() { std::printf("~%s(%d) ", name, std::uncaught_exceptions()); }
};

struct Base {
  virtual ~Base() = default;
  int base = 1;
};
struct Other {
  int other = 2;
};
struct Derived : Base, Other {};

struct HalfMade {
  Noisy first{"member"};
  HalfMade() { throw 4; }
};

/// Prints what `body` throws.
void attempt(const char* name, const std::function<void()>& body) {
  std::printf("%s: ", name);
  try {
    body();
    std::puts("nothing");
  } catch (int number) {
    std::printf("int %d\n", number);
  } catch (const char* text) {
    std::printf("text %s\n", text);
  } catch (const Other& other) {
    std::printf("other %d\n", other.other);
  } catch (const std::logic_error&) {
    std::puts("logic_error");
  } catch (const std::runtime_error& error) {
    std::printf("runtime_error %s\n", error.what());
  } catch (const std::exception& error) {
    std::printf("exception %d %d\n", dynamic_cast<const std::bad_alloc*>(&error) != nullptr,
                dynamic_cast<const std::bad_cast*>(&error) != nullptr);
  } catch (...) {
    std::puts("unknown");
  }
}

int made_on_second_try() {
  static int tries = 0;
  static const int value = ++tries == 1 ? throw 5 : tries;
  return value;
}

[[gnu::noinline]] int checked(int number) {
  if (number % 7 == 0) throw std::range_error("multiple of seven");
  return number;
}

extern "C" int sum_checked(int count) {
  int sum = 0;
  for (int number = 1; number <= count; ++number) {
    try {
      sum += checked(number);
    } catch (const std::range_error&) {
      --sum;
    }
  }
  return sum;
}

void language() {
  attempt("unwinding", [] {
    const Noisy outer{"outer"};
    const Noisy inner{"inner"};
    throw 1;
  });
  attempt("pointer", [] { throw "words"; });
  attempt("second base", [] { throw Derived(); });
  attempt("unknown", [] { throw 2.5; });
  attempt("constructor", [] { delete new HalfMade; });
  attempt("rethrow", [] {
    try {
      throw std::runtime_error("again");
    } catch (...) {
      const Noisy handler{"handler"};
      attempt("inside", [] { throw 3; });
      throw;
    }
  });
  attempt("in a destructor", [] {
    struct Catcher {
      ~Catcher() {
        attempt("inside", [] { throw 6; });
      }
    } const catcher;
    throw 7;
  });
  attempt("static", made_on_second_try);
  std::printf("%d\n", made_on_second_try());
  attempt("cast", [] {
    Base base;
    Base* volatile pointer = &base;
    (void)dynamic_cast<Derived&>(*pointer);
  });
}

void library() {
  attempt("qsort", [] {
    int numbers[] = {3, 1, 2};
    std::qsort(numbers, 3, sizeof(int), [](const void*, const void*) -> int { throw 8; });
  });
  attempt("at", [] { (void)std::vector<int>(2).at(2); });
  attempt("stoi", [] { (void)std::stoi("warm"); });
  attempt("new", [] {
    const volatile size_t size = SIZE_MAX - 100;
    void* volatile block = operator new(size);
    operator delete(block);
  });
  std::exception_ptr kept;
  try {
    throw std::runtime_error("kept");
  } catch (...) {
    kept = std::current_exception();
  }
  for (int i = 0; i < 2; ++i) attempt("exception_ptr", [&] { std::rethrow_exception(kept); });
  attempt("made", [] { std::rethrow_exception(std::make_exception_ptr(9)); });
  attempt("nested", [] {
    try {
      try {
        throw 10;
      } catch (int) {
        std::throw_with_nested(std::runtime_error("outer"));
      }
    } catch (const std::exception& error) {
      std::rethrow_if_nested(error);
    }
  });
}

#ifndef SERIAL
void threads() {
  attempt("future", [] { std::async(std::launch::async, checked, 14).get(); });
  std::vector<std::future<int>> sums;
  for (int i = 1; i <= 4; ++i) sums.push_back(std::async(std::launch::async, sum_checked, 500 * i));
  for (auto& sum : sums) std::printf("%d ", sum.get());
  std::thread([] { thread_local const Noisy own{"thread_local"}; }).join();
  std::thread([] {
    const Noisy frame{"left by pthread_exit"};
    pthread_exit(nullptr);
  }).join();
  int caught = 0;
#pragma omp parallel for reduction(+ : caught)
  for (int i = 0; i < 64; ++i) caught += sum_checked(7 * i) < 7 * i * (7 * i + 1) / 2;
  std::printf("%d\n", caught);
}
#endif

int main(int argc, char**) {
  language();
  library();
#ifndef SERIAL
  threads();
#endif
  std::printf("%d\n", sum_checked(3000 * argc));
}
