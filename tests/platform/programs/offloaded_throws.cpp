// Exceptions and jumps that stay inside a heavy call, and others that leave it.
#include <csetjmp>
#include <cstdio>
#include <stdexcept>
#include <vector>

namespace {

int destroyed;
unsigned progress;
std::jmp_buf recovery;

struct Counted {
  ~Counted() { ++destroyed; }
};

struct BadReading : std::runtime_error {
  explicit BadReading(unsigned reading) : std::runtime_error("bad reading"), value(reading) {}
  unsigned value;
};

[[gnu::noinline]] unsigned checked(unsigned reading) {
  const Counted counted;
  if (reading % 1000 == 999) throw BadReading(reading);
  return reading;
}

}  // namespace

unsigned heavy_catches(const std::vector<unsigned>& readings) {
  unsigned sum = 0;
  for (const unsigned reading : readings) {
    try {
      sum += checked(reading);
    } catch (const BadReading& bad) {
      sum ^= bad.value;
    }
  }
  return sum;
}

void heavy_throws(const std::vector<unsigned>& readings) {
  const Counted counted;
  for (const unsigned reading : readings) progress += checked(reading);
}

void heavy_jumps(const std::vector<unsigned>& readings) {
  for (const unsigned reading : readings) {
    progress = progress * 3 + reading;
    // NOLINTNEXTLINE(cert-err52-cpp): The jump is what is tested.
    if (reading % 1000 == 998) std::longjmp(recovery, static_cast<int>(reading));
  }
}

int main(int argc, char** /*argv*/) {
  std::vector<unsigned> readings(static_cast<size_t>(argc) * 20000);
  for (unsigned i = 0; i < readings.size(); ++i) readings[i] = i * 7;
  std::printf("%u\n", heavy_catches(readings));
  for (int round = 0; round < 2; ++round) {
    try {
      heavy_throws(readings);
    } catch (const BadReading& bad) {
      std::printf("%s %u, %u, %d\n", bad.what(), bad.value, progress, destroyed);
    }
  }
  if (setjmp(recovery) == 0) heavy_jumps(readings);  // NOLINT(cert-err52-cpp)
  std::printf("%u\n", progress);
}
