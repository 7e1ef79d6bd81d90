// Exceptions in and around OpenMP's constructs.
#include <atomic>
#include <cstdio>
#include <list>
#include <stdexcept>
#include <string>
#include <vector>

static std::atomic<int> alive;

struct Counted {
  Counted() { ++alive; }
  Counted(const Counted&) { ++alive; }
  ~Counted() { --alive; }
};

static int checked(int value) {
  const Counted local;
  if (value % 3 == 0) throw std::domain_error(std::to_string(value));
  return value;
}

static thread_local int caught_here;

static void in_loops(int count) {
  int sum = 0, caught = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < count; i++) {
    try {
      sum += checked(i);
    } catch (const std::exception& error) {
      ++caught_here;
#pragma omp critical
      caught += std::stoi(error.what());
#pragma omp atomic
      caught++;
    }
  }
  std::printf("loops %d %d\n", sum, caught);
}

static void in_tasks(int count) {
  int sum = 0;
  const Counted counted;
  std::list<int> items{1, 2};
#pragma omp parallel
#pragma omp single
  {
#pragma omp taskloop firstprivate(counted, items) reduction(+ : sum) grainsize(4)
    for (int i = 0; i < count; i++) {
      try {
        sum += checked(i) + items.back();
      } catch (...) {
#pragma omp taskgroup
#pragma omp task shared(sum) untied firstprivate(counted)
        sum += 100;
      }
    }
  }
  std::printf("tasks %d\n", sum);
}

static void in_a_handler(int count) {
  std::vector<int> cells(count);
  try {
    checked(3);
  } catch (const std::domain_error&) {
    int* data = cells.data();
#pragma omp parallel for
    for (int i = 0; i < count; i++) cells.at(i) = i;
#pragma omp target teams distribute parallel for map(data[0 : count])
    for (int i = 0; i < count; i++) data[i] *= 2;
  }
  std::printf("handler %d\n", cells.back());
}

int main(int argc, char**) {
  in_loops(49 + argc);
  in_tasks(49 + argc);
  in_a_handler(49 + argc);
  std::printf("alive %d\n", alive.load());
}
