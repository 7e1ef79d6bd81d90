// Calls whose length changes with no argument to show it. Long ones take a hundred times as long
// as short ones.
// usage: uneven first|guarded|phases|alternating|rare|shrinking CALLS
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { short_steps = 200000, long_steps = 20000000 };

static double state = 1;
static int ready;
/// The profile cannot foresee where a loop that counts this down ends.
static volatile int steps;

double encode(void) {
  for (int i = 0; i < steps; i++) state = state * 0.999 + (i & 7);
  return state;
}

/// Its cost has a formula, which counts the set-up in every call.
double encode_guarded(void) {
  if (!ready) {
    for (int i = 0; i < long_steps; i++) state = state * 0.998 + (i & 3);
  }
  ready = 1;
  for (int i = 0; i < short_steps; i++) state = state * 0.999 + (i & 7);
  return state;
}

static int steps_of(const char* pattern, int call) {
  if (strcmp(pattern, "first") == 0) return call == 0 ? long_steps : short_steps;
  if (strcmp(pattern, "phases") == 0) return call % 250 < 4 ? long_steps : short_steps;
  if (strcmp(pattern, "alternating") == 0) return call % 3 < 2 ? long_steps / 10 : short_steps;
  if (strcmp(pattern, "rare") == 0) return call % 100 == 50 ? long_steps : short_steps;
  return short_steps + long_steps / (call + 1) / (call + 1);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  for (int call = 0; call < atoi(argv[2]); call++) {
    steps = steps_of(argv[1], call);
    printf("%g\n", strcmp(argv[1], "guarded") == 0 ? encode_guarded() : encode());
  }
}
