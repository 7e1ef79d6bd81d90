// Prices American put options on a Cox-Ross-Rubinstein tree.
// usage: binomial [OPTIONS] [STEPS]
#include <math.h>

#include "workload.h"

enum { max_steps = 256 };

typedef struct {
  float spot, strike, years;
} Option;

static float price_put(Option option, int steps, float rate, float volatility) {
  float interval = option.years / (float)steps;
  float jump = volatility * sqrtf(interval);
  float up = expf(jump), down = 1 / up, growth = expf(rate * interval);
  float chance = (growth - down) / (up - down);
  float if_up = chance / growth, if_down = (1 - chance) / growth;

  float value[max_steps + 1];
  for (int i = 0; i <= steps; i++) {
    float gain = option.strike - option.spot * expf(jump * (float)(2 * i - steps));
    value[i] = gain > 0 ? gain : 0;
  }
  for (int step = steps - 1; step >= 0; step--) {
    float spot = option.spot * expf(-jump * (float)step);
    for (int i = 0; i <= step; i++) {
      float held = if_up * value[i + 1] + if_down * value[i], exercised = option.strike - spot;
      value[i] = held > exercised ? held : exercised;
      spot *= up * up;
    }
  }
  return value[0];
}

void binomial(const Option* restrict options, float* restrict prices, int count, int steps,
              float rate, float volatility) {
#pragma omp parallel for
  for (int i = 0; i < count; i++) prices[i] = price_put(options[i], steps, rate, volatility);
}

int main(int argc, char** argv) {
  int count = size_argument(argc, argv, 1, 32768, 1 << 24);
  int steps = size_argument(argc, argv, 2, max_steps, max_steps);
  Option* options = (Option*)random_floats((size_t)count * 3, 1, 5, 30);
  for (int i = 0; i < count; i++) options[i].years /= 10;
  float* prices = zeroed_words(count);
  binomial(options, prices, count, steps, 0.02f, 0.3f);
  print_digest("prices", prices, count);
  return 0;
}
