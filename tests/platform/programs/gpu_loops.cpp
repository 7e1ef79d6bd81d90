// Loops that must reach an accelerator: those written for one, and those that might throw.
#include <cstdio>
#include <vector>

static double for_a_gpu(float* cells, int count) {
  double sum = 0;
#pragma omp target teams distribute parallel for map(tofrom : cells[0 : count])
  for (int i = 0; i < count; i++) cells[i] = static_cast<float>(i % 100);
#pragma omp target teams distribute collapse(2) reduction(+ : sum) map(to : cells[0 : count])
  for (int row = 0; row < count / 100; row++) {
    for (int column = 0; column < 100; column++) sum += cells[100 * row + column];
  }
  return sum;
}

static void with_checks(std::vector<float>& cells, int count) {
#pragma omp parallel for
  for (int i = 0; i < count; i++) cells.at(i) *= 2;
}

int main(int argc, char**) {
  std::vector<float> cells(10000 * argc);
  const double sum = for_a_gpu(cells.data(), static_cast<int>(cells.size()));
  with_checks(cells, 10000 * argc);
  std::printf("%.0f %.0f\n", sum, cells.back());
}
