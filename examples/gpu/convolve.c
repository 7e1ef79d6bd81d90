// Blurs an image with a separable filter: along the rows, then along the columns.
// usage: convolve [SIDE] [RADIUS]
#include "workload.h"

static int clamp(int place, int size) { return place < 0 ? 0 : place >= size ? size - 1 : place; }

// The image's edge pixels stand in for those beyond it.
void convolve(float* restrict image, float* restrict scratch, int width, int height,
              const float* restrict weights, int radius) {
#pragma omp parallel for collapse(2)
  for (int y = 0; y < height; y++) {
    for (int x = 0; x < width; x++) {
      float sum = 0;
      for (int k = -radius; k <= radius; k++) {
        sum += weights[radius + k] * image[y * width + clamp(x + k, width)];
      }
      scratch[y * width + x] = sum;
    }
  }
#pragma omp parallel for collapse(2)
  for (int y = 0; y < height; y++) {
    for (int x = 0; x < width; x++) {
      float sum = 0;
      for (int k = -radius; k <= radius; k++) {
        sum += weights[radius + k] * scratch[clamp(y + k, height) * width + x];
      }
      image[y * width + x] = sum;
    }
  }
}

int main(int argc, char** argv) {
  int side = size_argument(argc, argv, 1, 3072, 12288);
  int radius = size_argument(argc, argv, 2, 8, 64);
  size_t pixels = (size_t)side * side;
  float* weights = zeroed_words(2 * radius + 1);
  for (int k = -radius; k <= radius; k++) {
    weights[radius + k] = (float)(radius + 1 - abs(k)) / (float)((radius + 1) * (radius + 1));
  }
  float* image = random_floats(pixels, 1, 0, 255);
  convolve(image, zeroed_words(pixels), side, side, weights, radius);
  print_digest("image", image, pixels);
  return 0;
}
