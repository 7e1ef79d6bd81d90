// A camera's pipeline: blurs away each frame's noise, finds its edges, and reports what moves.
#include <math.h>
#include <unistd.h>

#include "pgm.h"

static const char USAGE[] =
    "camera [-o FOLDER] [FRAMES.pgm...]\n"
    "  Reads standard input if no file is named. FOLDER gets a picture of each frame with motion.";

enum {
  RADIUS = 4,   // Of the blur, in pixels.
  NOISE = 25,   // Grey levels that the blur takes for noise, rather than for an edge.
  CHANGE = 20,  // A pixel this far from the background is moving.
  SPECK = 2000  // Motion in less than one part in this many of the frame is ignored.
};

typedef struct {
  // The weight of a neighbour in the blur: by its distance, and by its difference in grey.
  uint8_t near[2 * RADIUS + 1][2 * RADIUS + 1], alike[256];
  Image blurred, background, picture;
  long frames;
} Camera;

typedef struct {
  int pixels, left, top, right, bottom;
} Motion;

static int min(int a, int b) { return a < b ? a : b; }
static int max(int a, int b) { return a > b ? a : b; }

static uint8_t bell(int squared_distance, double deviation) {
  return (uint8_t)lround(255 * exp(-squared_distance / (2 * deviation * deviation)));
}

static void set_up(Camera* camera, int width, int height) {
  for (int y = -RADIUS; y <= RADIUS; y++) {
    for (int x = -RADIUS; x <= RADIUS; x++) {
      camera->near[y + RADIUS][x + RADIUS] = bell(x * x + y * y, RADIUS / 2.0);
    }
  }
  for (int step = 0; step < 256; step++) camera->alike[step] = bell(step * step, NOISE);
  camera->blurred = new_image(width, height);
  camera->background = new_image(width, height);
  camera->picture = new_image(width, height);
}

// A bilateral filter: the mean of a pixel's neighbours that look like it, so edges stay sharp.
static void blur(const Camera* camera, const Image* frame) {
  const int width = frame->width, height = frame->height;
  const uint8_t* in = frame->pixels;
  uint8_t* out = camera->blurred.pixels;
#pragma omp parallel for
  for (int y = 0; y < height; y++) {
    for (int x = 0; x < width; x++) {
      const int own = in[y * width + x];
      int sum = 0, weights = 0;
      for (int v = max(y - RADIUS, 0); v <= min(y + RADIUS, height - 1); v++) {
        for (int u = max(x - RADIUS, 0); u <= min(x + RADIUS, width - 1); u++) {
          const int other = in[v * width + u];
          const int weight =
              camera->near[v - y + RADIUS][u - x + RADIUS] * camera->alike[abs(other - own)];
          sum += weight * other;
          weights += weight;
        }
      }
      out[y * width + x] = (uint8_t)((sum + weights / 2) / weights);
    }
  }
}

// Sobel's operator. Weak edges are left black.
static void draw_edges(const Image* blurred, const Image* picture) {
  const int width = blurred->width, height = blurred->height;
  const uint8_t* in = blurred->pixels;
  uint8_t* out = picture->pixels;
#pragma omp parallel for
  for (int y = 0; y < height; y++) {
    const uint8_t* above = in + max(y - 1, 0) * width;
    const uint8_t* row = in + y * width;
    const uint8_t* below = in + min(y + 1, height - 1) * width;
    for (int x = 0; x < width; x++) {
      const int l = max(x - 1, 0), r = min(x + 1, width - 1);
      const int across = above[r] + 2 * row[r] + below[r] - above[l] - 2 * row[l] - below[l];
      const int down = below[l] + 2 * below[x] + below[r] - above[l] - 2 * above[x] - above[r];
      const int strength = abs(across) + abs(down);
      out[y * width + x] = (uint8_t)(strength < 2 * NOISE ? 0 : min(strength, 255));
    }
  }
}

// Shades what differs from the background. Each pixel of that follows the scene by one grey level a
// frame, and so settles on its median.
static Motion find_motion(const Camera* camera) {
  const int width = camera->blurred.width, height = camera->blurred.height;
  const uint8_t* scene = camera->blurred.pixels;
  uint8_t* background = camera->background.pixels;
  uint8_t* picture = camera->picture.pixels;
  int pixels = 0, left = width, top = height, right = 0, bottom = 0;
#pragma omp parallel for reduction(+ : pixels) reduction(min : left, top) \
    reduction(max : right, bottom)
  for (int y = 0; y < height; y++) {
    for (int x = 0, run = 0; x < width; x++) {
      const int i = y * width + x, change = scene[i] - background[i];
      background[i] += (change > 0) - (change < 0);
      run = abs(change) < CHANGE ? 0 : run + 1;
      if (run < 2) continue;  // A lone pixel is noise.
      picture[i] = (uint8_t)max(picture[i], 128);
      pixels++;
      left = min(left, x), right = max(right, x);
      top = min(top, y), bottom = max(bottom, y);
    }
  }
  return (Motion){pixels, left, top, right, bottom};
}

static Motion analyse(Camera* camera, const Image* frame) {
  blur(camera, frame);
  if (camera->frames++ == 0) {
    memcpy(camera->background.pixels, camera->blurred.pixels, (size_t)frame->width * frame->height);
  }
  draw_edges(&camera->blurred, &camera->picture);
  return find_motion(camera);
}

static void save_picture(const Camera* camera, const char* folder) {
  char path[FILENAME_MAX];
  if (snprintf(path, sizeof path, "%s/%06ld.pgm", folder, camera->frames) >= (int)sizeof path) {
    fail("%s: the name is too long", folder);
  }
  const File file = open_output(path);
  write_pgm(file, &camera->picture, "edges and motion");
  close_output(file);
}

int main(int argc, char** argv) {
  const char* folder = NULL;
  for (int option; (option = getopt(argc, argv, "o:")) != -1;) {
    if (option != 'o') usage(USAGE);
    folder = optarg;
  }
  Pictures in = open_pictures(argv + optind);
  Camera camera = {0};
  Image frame = {0};
  while (read_pgm(&in, &frame)) {
    if (camera.frames == 0) set_up(&camera, frame.width, frame.height);
    if (frame.width != camera.picture.width || frame.height != camera.picture.height) {
      pgm_fail(&in, "differs in size from the first frame");
    }
    const Motion motion = analyse(&camera, &frame);
    if (motion.pixels > frame.width * frame.height / SPECK) {
      printf("frame %ld: %d pixels move, from (%d, %d) to (%d, %d)\n", camera.frames, motion.pixels,
             motion.left, motion.top, motion.right, motion.bottom);
      if (folder) save_picture(&camera, folder);
    } else {
      printf("frame %ld: still\n", camera.frames);
    }
    flush_results();
  }
}
