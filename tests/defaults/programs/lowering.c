// OpenMP constructs that clang alone lowers wrongly. Each line that is printed has one right value.
#include <math.h>
#include <omp.h>
#include <stdint.h>
#include <stdio.h>

static void wide_bounds(uint64_t bytes, int64_t file_size) {
  unsigned pairs = 0, words = 0;
#pragma omp parallel for reduction(+ : pairs)
  for (uint32_t at = 0; at < bytes; at += 2) pairs++;
#pragma omp parallel for reduction(+ : words)
  for (size_t at = 0; at < file_size; at += 4) words++;
  printf("wide bounds %u %u\n", pairs, words);
}

static void unequal_bounds(int step, uint8_t end) {
  int up = 0, around = 0, letters = 0;
#pragma omp parallel for reduction(+ : up)
  for (int i = 0; i != 9; i += step) up++;
#pragma omp parallel for reduction(+ : around)
  for (uint8_t i = 250; i != end; i++) around++;
  char text[9];
#pragma omp parallel for reduction(+ : letters)
  for (char* at = text; at != text + 9; at += step) letters++;
  printf("unequal %d %d %d\n", up, around, letters);
}

int row, column;

static void slanted(int n) {
  int triples = 0, pairs = 0;
#pragma omp parallel for collapse(3) reduction(+ : triples)
  for (int i = 0; i < n; i++)
    for (int j = i + 1; j < n; j++)
      for (int k = j + 1; k < n; k++) triples++;
#pragma omp parallel for collapse(2) reduction(+ : pairs)
  for (row = 0; row < n; row++)
    for (column = row + 1; column < n; column++) pairs++;
  printf("slanted %d %d\n", triples, pairs);
}

static void between_loops(int tiles) {
  int turns = 0, rows = 0;
#pragma omp parallel for collapse(2) reduction(+ : turns)
  for (int tile = 0; tile < tiles; tile++) {
    const int width = tile + 1 == tiles ? 3 : 8;
    for (int x = 0; x < 8; x++) turns += x < width;
  }
#pragma omp parallel for collapse(2) reduction(+ : rows)
  for (int tile = 0; tile < tiles; tile++) {
    int sum = 0;
    for (int x = 0; x < 5; x++) sum += x;
    rows += sum;
  }
  printf("between %d %d\n", turns, rows);
}

static void infinities(float low, double high) {
  float best = low;
  double nearest = high;
  long double farthest = low;
#pragma omp parallel for reduction(max : best) reduction(min : nearest)
  for (int i = 0; i < 500; i++) {
    if (low > best) best = low;
    if (high < nearest) nearest = high;
  }
#pragma omp parallel sections reduction(max : farthest)
  {
    if (low > farthest) farthest = low;
  }
  printf("infinities %g %g %g\n", best, nearest, (double)farthest);
}

static void scans(int n) {
  int before[4] = {0}, after[4] = {0}, at = 100, sum = 100;
#pragma omp parallel for reduction(inscan, + : at)
  for (int i = 0; i < n; ++i) {
    before[i] = at;
#pragma omp scan exclusive(at)
    at += 10;
  }
#pragma omp parallel
#pragma omp for reduction(inscan, + : sum)
  for (int i = 0; i < n; ++i) {
    sum = 10;
#pragma omp scan inclusive(sum)
    after[i] = sum;
  }
  printf("scans %d %d %d, %d %d %d\n", before[0], before[3], at, after[0], after[3], sum);
}

static void queries(void) {
  int outside = omp_in_final() + omp_get_level(), final = -1, level = -1;
#pragma omp task final(1) shared(final)
  final = omp_in_final();
#pragma omp taskwait
#pragma omp parallel if (0)
  level = omp_get_level();
  printf("queries %d %d %d\n", outside, final, level);
}

int main(int argc, char** argv) {
  wide_bounds(20 + argc, 20 + argc);
  unequal_bounds(argc, 3 + argc);
  slanted(5 + argc);
  between_loops(3 + argc);
  infinities(-INFINITY * argc, INFINITY * argc);
  scans(3 + argc);
  scans(argc - 1);
  queries();
}
