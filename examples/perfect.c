// Finds the numbers up to a limit that are the sum of their proper divisors.
// usage: perfect [LIMIT] [ROUNDS]
#include <stdio.h>
#include <stdlib.h>

enum { MOST = 8 };
int found[MOST];

int find_perfect(int limit) {
  int count = 0;
  for (int n = 2; n <= limit; n++) {
    int sum = 0;
    for (int divisor = 1; divisor <= n / 2; divisor++) {
      if (n % divisor == 0) sum += divisor;
    }
    if (sum == n && count < MOST) found[count++] = n;
  }
  return count;
}

int main(int argc, char** argv) {
  int limit = argc > 1 ? atoi(argv[1]) : 25000, rounds = argc > 2 ? atoi(argv[2]) : 1;
  for (int round = 0; round < rounds; round++, limit += 10) {
    int count = find_perfect(limit);
    printf("perfect numbers up to %d:", limit);
    for (int i = 0; i < count; i++) printf(" %d", found[i]);
    printf("\n");
  }
}
