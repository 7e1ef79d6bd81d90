// Trains the network of meter.c on synthetic digits, and tests it on others.
#include "network.h"

static const char USAGE[] =
    "train_meter WEIGHTS [DIGITS]\n"
    "  Writes the file WEIGHTS, after learning from DIGITS (20000) drawings.";

enum { TESTS = 1000 };

// One step of stochastic gradient descent on the cross-entropy.
static void learn(Network* restrict network, const Activations* seen, int digit, float rate) {
  float output_step[CLASSES], hidden_step[HIDDEN] = {0};
  for (int c = 0; c < CLASSES; c++) {
    output_step[c] = rate * ((c == digit ? 1.0f : 0.0f) - seen->probability[c]);
    network->second[HIDDEN][c] += output_step[c];
  }
  for (int h = 0; h < HIDDEN; h++) {
    if (seen->hidden[h] == 0) continue;
    for (int c = 0; c < CLASSES; c++) {
      hidden_step[h] += output_step[c] * network->second[h][c];
      network->second[h][c] += output_step[c] * seen->hidden[h];
    }
    network->first[INPUTS][h] += hidden_step[h];
  }
  for (int i = 0; i < INPUTS; i++) {
    for (int h = 0; h < HIDDEN; h++) network->first[i][h] += hidden_step[h] * seen->input[i];
  }
}

// Returns how many of TESTS further drawings, which it has not learned from, it then reads right.
static int train(Network* network, int drawings) {
  Random random = {1};
  for (int h = 0; h < HIDDEN; h++) {
    for (int i = 0; i < INPUTS; i++) network->first[i][h] = uniform(&random, -0.05f, 0.05f);
    for (int c = 0; c < CLASSES; c++) network->second[h][c] = uniform(&random, -0.1f, 0.1f);
  }
  int right = 0;
  for (int i = 0; i < drawings + TESTS; i++) {
    const int digit = i % CLASSES;
    uint8_t cell[INPUTS];
    Activations seen;
    draw_digit(digit, &random, cell, CELL_WIDTH);
    forward(network, cell, &seen);
    if (i < drawings) {
      learn(network, &seen, digit, 0.01f * (float)(drawings - i) / (float)drawings);
    } else {
      right += likeliest(seen.probability) == digit;
    }
  }
  return right;
}

int main(int argc, char** argv) {
  if (argc < 2 || argc > 3 || argv[1][0] == '-') usage(USAGE);
  const int drawings = argc > 2 ? number_argument(argv[2], "DIGITS", 1, 10000000) : 20000;
  Network* network = allocate(1, sizeof *network);
  const int right = train(network, drawings);
  save_network(network, open_output(argv[1]));
  printf("%d of %d new synthetic digits are read right\n", right, TESTS);
  flush_results();
}
