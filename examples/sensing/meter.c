// Reads a meter's row of digits from each picture, with the neural network that train_meter.c made.
#include <unistd.h>

#include "network.h"
#include "pgm.h"

static const char USAGE[] =
    "meter [-n DIGITS] WEIGHTS [PICTURES.pgm...]\n"
    "  Reads standard input if no picture is named. Each is cropped to a row of DIGITS (8) evenly\n"
    "  spaced digits, dark on light.";

enum { MAX_DIGITS = 32, SHIFTS = 9 };

typedef struct {
  char digits[MAX_DIGITS + 1];
  float confidence;  // Of the least certain digit.
} Reading;

static int clamp(int value, int low, int high) {
  return value < low ? low : value > high ? high : value;
}

// Scales one of `count` columns of the picture to a cell, moved by a pixel as `shift` says.
static void cut_cell(const Image* picture, int column, int count, int shift, uint8_t* cell) {
  const int width = picture->width, height = picture->height, cells_width = count * CELL_WIDTH;
  for (int i = 0; i < INPUTS; i++) {
    const int x = column * CELL_WIDTH + clamp(i % CELL_WIDTH + shift % 3 - 1, 0, CELL_WIDTH - 1);
    const int y = clamp(i / CELL_WIDTH + shift / 3 - 1, 0, CELL_HEIGHT - 1);
    const int left = x * width / cells_width, top = y * height / CELL_HEIGHT;
    const int right = clamp((x + 1) * width / cells_width, left + 1, width);
    const int bottom = clamp((y + 1) * height / CELL_HEIGHT, top + 1, height);
    int sum = 0;
    for (int v = top; v < bottom; v++) {
      for (int u = left; u < right; u++) sum += picture->pixels[v * width + u];
    }
    cell[i] = (uint8_t)(sum / ((right - left) * (bottom - top)));
  }
}

// No camera is aimed exactly, so each digit is read at nine positions and the answers are averaged.
static Reading read_meter(const Network* network, const Image* picture, int count) {
  float votes[MAX_DIGITS][CLASSES] = {0};
#pragma omp parallel for
  for (int column = 0; column < count; column++) {
    for (int shift = 0; shift < SHIFTS; shift++) {
      uint8_t cell[INPUTS];
      Activations seen;
      cut_cell(picture, column, count, shift, cell);
      forward(network, cell, &seen);
      for (int c = 0; c < CLASSES; c++) votes[column][c] += seen.probability[c] / SHIFTS;
    }
  }
  Reading reading = {.confidence = 1};
  for (int column = 0; column < count; column++) {
    const int digit = likeliest(votes[column]);
    reading.digits[column] = (char)('0' + digit);
    reading.confidence = fminf(reading.confidence, votes[column][digit]);
  }
  return reading;
}

int main(int argc, char** argv) {
  int count = 8;
  for (int option; (option = getopt(argc, argv, "n:")) != -1;) {
    if (option != 'n') usage(USAGE);
    count = number_argument(optarg, "the number of digits", 1, MAX_DIGITS);
  }
  if (optind == argc) usage(USAGE);
  const Network* network = load_network(open_input(argv[optind]));
  Pictures in = open_pictures(argv + optind + 1);
  Image picture = {0};
  while (read_pgm(&in, &picture)) {
    const Reading reading = read_meter(network, &picture, count);
    printf("%s (%.0f%% sure)\n", reading.digits, 100 * reading.confidence);
    flush_results();
  }
}
