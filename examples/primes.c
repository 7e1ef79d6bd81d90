// Counts the primes up to a limit, by trial division, for each of a series of limits.
// usage: primes [LIMIT] [ROUNDS]
#include <stdio.h>
#include <stdlib.h>

int count_primes(int limit, int* largest) {
  int count = 0;
  for (int n = 2; n <= limit; n++) {
    int divisor = 2;
    while (divisor * divisor <= n && n % divisor != 0) divisor++;
    if (divisor * divisor > n) {
      count++;
      *largest = n;
    }
  }
  return count;
}

int main(int argc, char** argv) {
  int limit = argc > 1 ? atoi(argv[1]) : 2000000, rounds = argc > 2 ? atoi(argv[2]) : 1;
  for (int round = 0; round < rounds; round++, limit += 1000) {
    int largest = 0;
    int count = count_primes(limit, &largest);
    printf("%d primes up to %d, the largest %d\n", count, limit, largest);
  }
}
