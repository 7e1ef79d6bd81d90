// A small neural network that names the digit in a cell, and the file that holds its weights.
#pragma once

#include <math.h>

#include "digits.h"
#include "support.h"

enum { INPUTS = CELL_WIDTH * CELL_HEIGHT, HIDDEN = 128, CLASSES = 10 };

// Two layers. The last row of each holds its biases.
typedef struct {
  float first[INPUTS + 1][HIDDEN], second[HIDDEN + 1][CLASSES];
} Network;

typedef struct {
  float input[INPUTS], hidden[HIDDEN], probability[CLASSES];
} Activations;

// Gives the cell a mean of zero and a deviation of one, so that lighting does not matter.
static inline void normalise(const uint8_t* cell, float* input) {
  int sum = 0, squares = 0;
  for (int i = 0; i < INPUTS; i++) sum += cell[i], squares += cell[i] * cell[i];
  const float mean = (float)sum / INPUTS;
  const float deviation = sqrtf((float)squares / INPUTS - mean * mean + 1);
  for (int i = 0; i < INPUTS; i++) input[i] = ((float)cell[i] - mean) / deviation;
}

static inline int likeliest(const float* probability) {
  int best = 0;
  for (int c = 1; c < CLASSES; c++) {
    if (probability[c] > probability[best]) best = c;
  }
  return best;
}

// From a cell's pixels, through rectified linear units and a softmax, to each digit's probability.
static inline void forward(const Network* network, const uint8_t* cell, Activations* restrict out) {
  normalise(cell, out->input);
  memcpy(out->hidden, network->first[INPUTS], sizeof out->hidden);
  for (int i = 0; i < INPUTS; i++) {
    for (int h = 0; h < HIDDEN; h++) out->hidden[h] += out->input[i] * network->first[i][h];
  }
  float* scores = out->probability;
  memcpy(scores, network->second[HIDDEN], sizeof out->probability);
  for (int h = 0; h < HIDDEN; h++) {
    if (out->hidden[h] < 0) out->hidden[h] = 0;
    for (int c = 0; c < CLASSES; c++) scores[c] += out->hidden[h] * network->second[h][c];
  }
  const float highest = scores[likeliest(scores)];
  float sum = 0;
  for (int c = 0; c < CLASSES; c++) sum += scores[c] = (float)exp(scores[c] - highest);
  for (int c = 0; c < CLASSES; c++) scores[c] /= sum;
}

// The file is this line and then the Network as it lies in a little-endian memory.
static const char WEIGHTS_HEADER[] = "meter weights 1\n";

static inline void save_network(const Network* network, File file) {
  fputs(WEIGHTS_HEADER, file.stream);
  fwrite(network, sizeof *network, 1, file.stream);
  close_output(file);
}

static inline Network* load_network(File file) {
  char header[sizeof WEIGHTS_HEADER];
  if (!fgets(header, sizeof header, file.stream) || strcmp(header, WEIGHTS_HEADER) != 0) {
    fail_reading(file, "does not hold weights of version 1; train_meter writes them");
  }
  Network* network = allocate(1, sizeof *network);
  if (fread(network, sizeof *network, 1, file.stream) != 1 || getc(file.stream) != EOF) {
    fail_reading(file, "has the wrong length; train_meter writes it anew");
  }
  fclose(file.stream);
  return network;
}
