// A C library's error handler jumps back into C++, past frames that have objects.
// NOLINTBEGIN(cert-err52-cpp)
#include <csetjmp>
#include <cstdio>

namespace {

std::jmp_buf recovery;

struct Named {
  const char* name;
  ~Named() { std::printf("end of %s\n", name); }
};

void (*volatile fail)() = [] { std::longjmp(recovery, 1); };

[[gnu::noinline]] void with_object() {
  const Named skipped{"a frame that is left"};
  fail();
}

[[gnu::noinline]] void without_exceptions() noexcept { with_object(); }

[[gnu::noinline]] void with_handler() {
  try {
    const Named skipped{"a try block that is left"};
    without_exceptions();
    fail();
  } catch (...) {
    std::puts("caught a jump");
  }
}

[[gnu::noinline]] void throws() {
  const Named unwound{"a frame that throws"};
  throw 1;
}

}  // namespace

int main() {
  const Named kept{"main"};
  void (*const attempts[])() = {fail, with_object, without_exceptions, with_handler};
  for (const auto attempt : attempts) {
    const Named round{"a round"};
    if (setjmp(recovery) == 0) attempt();
    std::puts("recovered");
  }
  try {
    throws();
  } catch (int) {
    std::puts("caught an exception");
  }
}
// NOLINTEND(cert-err52-cpp)
