// Clusters points by Lloyd's algorithm. Finding each point's nearest centre is the parallel part.
// usage: kmeans [POINTS] [DIMENSIONS] [CLUSTERS] [ROUNDS]
#include <float.h>

#include "workload.h"

// Returns how many points changed their cluster.
int assign(const float* restrict points, const float* restrict centres, int* restrict cluster,
           int count, int dimensions, int clusters) {
  int moved = 0;
#pragma omp parallel for reduction(+ : moved)
  for (int p = 0; p < count; p++) {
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
    moved += cluster[p] != nearest;
    cluster[p] = nearest;
  }
  return moved;
}

// Returns how many points moved in the last round. `sizes` has room for each cluster's.
int kmeans(const float* points, float* centres, int* cluster, int* sizes, int count, int dimensions,
           int clusters, int rounds) {
  int moved = count;
  for (int round = 0; round < rounds && moved > 0; round++) {
    moved = assign(points, centres, cluster, count, dimensions, clusters);
    memset(centres, 0, sizeof(float) * clusters * dimensions);
    memset(sizes, 0, sizeof(int) * clusters);
    for (int p = 0; p < count; p++) {
      sizes[cluster[p]]++;
      for (int d = 0; d < dimensions; d++) {
        centres[cluster[p] * dimensions + d] += points[p * dimensions + d];
      }
    }
    for (int i = 0; i < clusters * dimensions; i++) {
      int size = sizes[i / dimensions];
      if (size > 0) centres[i] /= (float)size;
    }
  }
  return moved;
}

int main(int argc, char** argv) {
  int count = size_argument(argc, argv, 1, 76800, 1 << 22);
  int dimensions = size_argument(argc, argv, 2, 34, 64);
  int clusters = size_argument(argc, argv, 3, 256, 1 << 16);
  int rounds = size_argument(argc, argv, 4, 3, 1000);
  float* points = random_floats((size_t)count * dimensions, 1, 0, 1);
  float* centres = random_floats((size_t)clusters * dimensions, 2, 0, 1);
  int* cluster = zeroed_words(count);
  int* sizes = zeroed_words(clusters);
  printf("moved: %d\n",
         kmeans(points, centres, cluster, sizes, count, dimensions, clusters, rounds));
  print_digest("centres", centres, (size_t)clusters * dimensions);
  return 0;
}
