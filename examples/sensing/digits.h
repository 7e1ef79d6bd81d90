// Draws synthetic digits, each with its own shape, size, slant, weight, contrast and noise.
#pragma once

#include <math.h>

#include "random.h"

enum { CELL_WIDTH = 20, CELL_HEIGHT = 28 };

// Each pair of characters is a point, x and y from 0 to 8, and a stroke joins the points.
static const char* const DIGIT_STROKES[10] = {
    "30507183857758381705031130", "224048",   "01206072730888",
    "012060717234748677582807",   "68600686", "70101353748677582807",
    "704012050728688785642405",   "008038",   "341211305071725416173858777634",
    "184876838160200103246483",
};

typedef struct {
  float x, y;
} Point;

static inline float squared_distance_to_line(Point point, Point from, Point to) {
  const float dx = to.x - from.x, dy = to.y - from.y, x = point.x - from.x, y = point.y - from.y;
  float along = (x * dx + y * dy) / (dx * dx + dy * dy + 1e-6f);
  along = along < 0 ? 0 : along > 1 ? 1 : along;
  return (x - along * dx) * (x - along * dx) + (y - along * dy) * (y - along * dy);
}

// Fills a cell of a picture whose rows are `stride` apart.
static inline void draw_digit(int digit, Random* random, uint8_t* cell, int stride) {
  const float width = uniform(random, 1, 1.7f), height = uniform(random, 1.9f, 2.7f);
  const float slant = uniform(random, -0.35f, 0.35f), weight = uniform(random, 1.1f, 2.2f);
  const float middle_x = CELL_WIDTH / 2.0f + uniform(random, -2.5f, 2);
  const float middle_y = CELL_HEIGHT / 2.0f + uniform(random, -2.5f, 2);
  Point points[16];
  int count = 0;
  for (const char* next = DIGIT_STROKES[digit]; *next; next += 2) {
    const float x = (float)(next[0] - '4') + uniform(random, -0.5f, 0.5f);
    const float y = (float)(next[1] - '4') + uniform(random, -0.3f, 0.3f);
    points[count++] = (Point){middle_x + x * width + y * slant, middle_y + y * height};
  }
  const float paper = uniform(random, 150, 220), ink = uniform(random, 35, 90);
  const float grain = uniform(random, 0, 11);
  for (int y = 0; y < CELL_HEIGHT; y++) {
    for (int x = 0; x < CELL_WIDTH; x++) {
      float nearest = INFINITY;
      for (int i = 1; i < count; i++) {
        const float distance =
            squared_distance_to_line((Point){(float)x, (float)y}, points[i - 1], points[i]);
        if (distance < nearest) nearest = distance;
      }
      float cover = weight - sqrtf(nearest);
      cover = cover < 0 ? 0 : cover > 1 ? 1 : cover;
      cell[y * stride + x] = (uint8_t)(paper + (ink - paper) * cover + grain * noise(random));
    }
  }
}
