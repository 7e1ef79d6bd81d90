// Loops that need correcting, in each place where C++ can put one. Every count printed is 20 or 11.
#include <cstdint>
#include <cstdio>
#include <vector>

#define COUNT_PAIRS(bytes)                                                                        \
  int pairs = 0;                                                                                  \
  _Pragma("omp parallel for reduction(+ : pairs)") for (uint32_t at = 0; at < (bytes); at += 2) { \
    pairs++;                                                                                      \
  }                                                                                               \
  return pairs

namespace shapes {

template <typename Counter>
int triples(Counter n) {
  int count = 0;
#pragma omp parallel for collapse(3) reduction(+ : count)
  for (Counter i = 0; i < n; i++)
    for (Counter j = i + 1; j < n; j++)
      for (Counter k = j + 1; k < n; k++) count++;
  return count;
}

template <typename Size>
struct Buffer {
  int count() const { COUNT_PAIRS(bytes); }
  friend int count_of(const Buffer& buffer) { COUNT_PAIRS(buffer.bytes); }
  Size bytes;
};

struct Members {
  int count() {
#pragma omp parallel for reduction(+ : total) lastprivate(at)
    for (at = 0; at < bytes; at += 2) total++;
    return at == 22 ? total : -1;
  }
  int scan() {
#pragma omp parallel for reduction(inscan, + : total)
    for (int i = 0; i < 9; i++) {
      total += 1;
#pragma omp scan inclusive(total)
      at = total;
    }
    return at == 20 ? total : -1;
  }
  int triples(int n) {
    int count = 0;
#pragma omp parallel for collapse(3) reduction(+ : count)
    for (int i = 0; i < n; i++)
      for (at = i + 1; at < n; at++)
        for (total = at + 1; total < n; total++) count++;
    return count;
  }
  uint64_t bytes;
  uint32_t at = 0;
  int total = 0;
};

}  // namespace shapes

const auto outside = [](uint64_t bytes) { COUNT_PAIRS(bytes); };

static int ragged(const std::vector<std::vector<int>>& rows) {
  int sum = 0;
#pragma omp parallel for collapse(2) reduction(+ : sum)
  for (const auto& row : rows)
    for (int cell : row) sum += cell;
  return sum;
}

static int mixed(const std::vector<int>& weights, uint64_t bytes) {
  int sum = 0;
#pragma omp parallel for collapse(2) reduction(+ : sum)
  for (uint32_t at = 0; at < bytes; at += 2)
    for (auto weight = weights.begin(); weight != weights.end(); ++weight) sum += *weight;
  return sum;
}

int main(int argc, char**) {
  const uint64_t bytes = 20 + argc;
  const auto capturing = [&] { COUNT_PAIRS(bytes); };
  const auto generic = [](auto size) { COUNT_PAIRS(size); };
  const shapes::Buffer<uint64_t> buffer{bytes};
  shapes::Members members{bytes};
  std::printf("%d %d %d %d %d %d %d\n", buffer.count(), count_of(buffer), members.count(),
              outside(bytes), capturing(), generic(bytes), mixed({3, -4, 2}, bytes));
  std::printf("%d %d %d %d %d\n", shapes::triples(5 + argc), shapes::triples<size_t>(5 + argc),
              members.scan(), members.triples(5 + argc), ragged({{1, 2, 3}, {}, {14}}));
}
