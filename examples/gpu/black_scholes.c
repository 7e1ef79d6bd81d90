// Prices European call and put options by the Black-Scholes formula.
// usage: black_scholes [OPTIONS]
#include <math.h>

#include "workload.h"

// The standard normal distribution, by the polynomial of Abramowitz and Stegun (26.2.17).
static float normal(float x) {
  float k = 1 / (1 + 0.2316419f * fabsf(x));
  float series =
      k * (0.31938153f +
           k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
  float tail = 0.39894228f * expf(-0.5f * x * x) * series;
  return x > 0 ? 1 - tail : tail;
}

void black_scholes(const float* restrict spot, const float* restrict strike,
                   const float* restrict years, float* restrict call, float* restrict put,
                   int count, float rate, float volatility) {
#pragma omp parallel for
  for (int i = 0; i < count; i++) {
    float spread = volatility * sqrtf(years[i]);
    float d1 =
        (logf(spot[i] / strike[i]) + (rate + 0.5f * volatility * volatility) * years[i]) / spread;
    float n1 = normal(d1), n2 = normal(d1 - spread);
    float discounted = strike[i] * expf(-rate * years[i]);
    call[i] = spot[i] * n1 - discounted * n2;
    put[i] = discounted * (1 - n2) - spot[i] * (1 - n1);
  }
}

int main(int argc, char** argv) {
  int count = size_argument(argc, argv, 1, 4000000, 1 << 26);
  float* spot = random_floats(count, 1, 5, 30);
  float* strike = random_floats(count, 2, 1, 100);
  float* years = random_floats(count, 3, 0.25f, 10);
  float* call = zeroed_words(count);
  float* put = zeroed_words(count);
  black_scholes(spot, strike, years, call, put, count, 0.02f, 0.3f);
  print_digest("calls", call, count);
  print_digest("puts", put, count);
  return 0;
}
