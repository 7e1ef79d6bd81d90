// A data-parallel loop with much arithmetic per byte: work for a GPU.
// usage: nbody [BODIES] [STEPS]
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  float x, y, z;
} Vec;

void step(Vec* restrict position, Vec* restrict velocity, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    Vec pull = {0, 0, 0};
    for (int j = 0; j < n; j++) {
      float dx = position[j].x - position[i].x, dy = position[j].y - position[i].y,
            dz = position[j].z - position[i].z;
      float inverse = 1.0f / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
      float force = inverse * inverse * inverse;
      pull.x += dx * force, pull.y += dy * force, pull.z += dz * force;
    }
    velocity[i].x += pull.x * 1e-4f, velocity[i].y += pull.y * 1e-4f,
        velocity[i].z += pull.z * 1e-4f;
  }
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    position[i].x += velocity[i].x * 0.01f;
    position[i].y += velocity[i].y * 0.01f;
    position[i].z += velocity[i].z * 0.01f;
  }
}

static float uniform(void) {
  static uint32_t state = 7;
  return ((state = state * 1664525u + 1013904223u) >> 8) / 16777216.0f;
}

int main(int argc, char** argv) {
  int n = argc > 1 ? atoi(argv[1]) : 4096, steps = argc > 2 ? atoi(argv[2]) : 4;
  Vec *position = malloc(n * sizeof(Vec)), *velocity = calloc(n, sizeof(Vec));
  if (!position || !velocity) return 1;
  for (int i = 0; i < n; i++) {
    position[i].x = uniform();
    position[i].y = uniform();
    position[i].z = uniform();
  }
  for (int s = 0; s < steps; s++) {
    step(position, velocity, n);
    uint32_t digest = 0, bits;
    for (int i = 0; i < n; i++) memcpy(&bits, &position[i].x, 4), digest = digest * 31 + bits;
    printf("step %d: %08x\n", s, digest);
  }
}
