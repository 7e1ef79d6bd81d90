// The parallel loops of examples/gpu and nbody.c, as one would first write them in OpenCL: a
// work-item for each iteration, a buffer for each array, and OpenCL's own exp and log.

kernel void assign(int count, global const float* restrict points,
                   global const float* restrict centres, global int* restrict cluster,
                   global int* moved, int dimensions, int clusters) {
  int p = get_global_id(0);
  if (p >= count) return;
  int nearest = 0;
  float least = FLT_MAX;
  for (int c = 0; c < clusters; c++) {
    float distance = 0;
    for (int d = 0; d < dimensions; d++) {
      float gap = points[p * dimensions + d] - centres[c * dimensions + d];
      distance += gap * gap;
    }
    if (distance < least) least = distance, nearest = c;
  }
  if (cluster[p] != nearest) atomic_inc(moved);
  cluster[p] = nearest;
}

kernel void matmul(int n, global const float* restrict a, global const float* restrict b,
                   global float* restrict product) {
  int j = get_global_id(0), i = get_global_id(1);
  if (j >= n) return;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
  product[i * n + j] = sum;
}

kernel void convolve_rows(int width, global const float* restrict in, global float* restrict out,
                          global const float* restrict weights, int radius) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x >= width) return;
  float sum = 0;
  for (int k = -radius; k <= radius; k++) {
    sum += weights[radius + k] * in[y * width + clamp(x + k, 0, width - 1)];
  }
  out[y * width + x] = sum;
}

kernel void convolve_columns(int width, global const float* restrict in, global float* restrict out,
                             global const float* restrict weights, int radius, int height) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x >= width) return;
  float sum = 0;
  for (int k = -radius; k <= radius; k++) {
    sum += weights[radius + k] * in[clamp(y + k, 0, height - 1) * width + x];
  }
  out[y * width + x] = sum;
}

typedef struct {
  float spot, strike, years;
} Option;

kernel void binomial(int count, global const Option* restrict options,
                     global float* restrict prices, int steps, float rate, float volatility) {
  int id = get_global_id(0);
  if (id >= count) return;
  Option option = options[id];
  float interval = option.years / steps;
  float jump = volatility * sqrt(interval);
  float up = exp(jump), down = 1 / up, growth = exp(rate * interval);
  float chance = (growth - down) / (up - down);
  float if_up = chance / growth, if_down = (1 - chance) / growth;

  float value[257];
  for (int i = 0; i <= steps; i++) {
    value[i] = max(option.strike - option.spot * exp(jump * (2 * i - steps)), 0.0f);
  }
  for (int step = steps - 1; step >= 0; step--) {
    float spot = option.spot * exp(-jump * step);
    for (int i = 0; i <= step; i++) {
      value[i] = max(if_up * value[i + 1] + if_down * value[i], option.strike - spot);
      spot *= up * up;
    }
  }
  prices[id] = value[0];
}

float normal(float x) {
  float k = 1 / (1 + 0.2316419f * fabs(x));
  float series =
      k * (0.31938153f +
           k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
  float tail = 0.39894228f * exp(-0.5f * x * x) * series;
  return x > 0 ? 1 - tail : tail;
}

kernel void black_scholes(int count, global const float* restrict spot,
                          global const float* restrict strike, global const float* restrict years,
                          global float* restrict call, global float* restrict put, float rate,
                          float volatility) {
  int i = get_global_id(0);
  if (i >= count) return;
  float spread = volatility * sqrt(years[i]);
  float d1 =
      (log(spot[i] / strike[i]) + (rate + 0.5f * volatility * volatility) * years[i]) / spread;
  float n1 = normal(d1), n2 = normal(d1 - spread);
  float discounted = strike[i] * exp(-rate * years[i]);
  call[i] = spot[i] * n1 - discounted * n2;
  put[i] = discounted * (1 - n2) - spot[i] * (1 - n1);
}

typedef struct {
  float x, y, z;
} Vec;

kernel void accelerate(int n, global const Vec* restrict position, global Vec* restrict velocity) {
  int i = get_global_id(0);
  if (i >= n) return;
  Vec pull = {0, 0, 0};
  for (int j = 0; j < n; j++) {
    float dx = position[j].x - position[i].x, dy = position[j].y - position[i].y,
          dz = position[j].z - position[i].z;
    float inverse = 1.0f / sqrt(dx * dx + dy * dy + dz * dz + 0.01f);
    float force = inverse * inverse * inverse;
    pull.x += dx * force, pull.y += dy * force, pull.z += dz * force;
  }
  velocity[i].x += pull.x * 1e-4f;
  velocity[i].y += pull.y * 1e-4f;
  velocity[i].z += pull.z * 1e-4f;
}

kernel void advance(int n, global Vec* restrict position, global const Vec* restrict velocity) {
  int i = get_global_id(0);
  if (i >= n) return;
  position[i].x += velocity[i].x * 0.01f;
  position[i].y += velocity[i].y * 0.01f;
  position[i].z += velocity[i].z * 0.01f;
}
