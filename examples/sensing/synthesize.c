// Writes synthetic input for camera.c, vibration.c and meter.c to standard output.
#include "digits.h"
#include "pgm.h"

static const char USAGE[] =
    "synthesize camera [FRAMES [WIDTH HEIGHT]]   a noisy street; a ball crosses from frame 3 on\n"
    "       synthesize vibration [SECONDS]              a motor; a bearing fails in the last "
    "quarter\n"
    "       synthesize meter [PICTURES]                 a meter that counts from 31415926 by "
    "1234567";

// The grey at a point of the scene, which is 1 high and 4/3 wide. The ball's centre is at `ball`.
static float street(float x, float y, float ball) {
  if ((x - ball) * (x - ball) + (y - 0.8f) * (y - 0.8f) < 0.01f) return 215;
  if (y > 0.65f) return 75;
  const int house = (int)(x * 3);
  const float across = x * 3 - (float)house, eaves = house % 2 ? 0.22f : 0.32f;
  if (across < 0.1f || across > 0.9f || y < eaves - 0.16f + 0.4f * fabsf(across - 0.5f)) {
    return 215 - 50 * y;
  }
  if (y < eaves) return 55;
  const bool window = (int)(across * 7) % 2 == 1 && (int)((y - eaves) * 16) % 2 == 1;
  return window ? 45 : 125;
}

static void film_street(File out, int frames, int width, int height) {
  Random random = {2};
  const Image image = new_image(width, height);
  for (int frame = 1; frame <= frames; frame++) {
    const float ball = frame < 3 ? -1 : 0.15f + (float)(frame - 3) / (float)(frames - 2);
    for (int y = 0; y < height; y++) {
      for (int x = 0; x < width; x++) {
        const float grey = street((float)x / (float)width * 4 / 3, (float)y / (float)height, ball);
        image.pixels[y * width + x] = (uint8_t)(grey + 8 * noise(&random));
      }
    }
    write_pgm(out, &image, "synthetic");
  }
}

static void put_little_endian(File out, uint32_t number, int size) {
  for (int i = 0; i < size; i++) putc((int)(number >> 8 * i & 0xFF), out.stream);
}

// The shaft turns 25 times a second. A pitted bearing knocks 100 times, and rings at 3.2 kHz.
static void record_motor(File out, int seconds) {
  enum { RATE = 48000, TURN = RATE / 25, KNOCK = RATE / 100 };
  const uint32_t size = 2u * RATE * seconds;
  fputs("RIFF", out.stream);
  put_little_endian(out, size + 66, 4);
  fputs("WAVEfmt ", out.stream);
  // The chunk's size; PCM and one channel; samples and bytes a second; 2 bytes and 16 bits each.
  const uint32_t format[] = {16, 1 | 1 << 16, RATE, 2 * RATE, 2 | 16 << 16};
  for (int i = 0; i < 5; i++) put_little_endian(out, format[i], 4);
  fwrite("LIST\x16\0\0\0INFOICMT\x0a\0\0\0synthetic\0data", 1, 34, out.stream);
  put_little_endian(out, size, 4);

  double hum[TURN], ring[KNOCK];
  for (int i = 0; i < TURN; i++) {
    const double angle = 2 * PI * i / TURN;
    hum[i] = 0.3 * sin(angle) + 0.1 * sin(2 * angle) + 0.05 * sin(37 * angle);
  }
  for (int i = 0; i < KNOCK; i++) ring[i] = 0.1 * exp(-i / 60.0) * sin(2 * PI * 3200 * i / RATE);
  Random random = {3};
  for (int i = 0; i < seconds * RATE; i++) {
    const bool pitted = i / RATE >= seconds - seconds / 4;
    const double sample = hum[i % TURN] + (pitted ? ring[i % KNOCK] : 0) + 0.03 * noise(&random);
    put_little_endian(out, (uint32_t)lround(sample * 32767), 2);
  }
}

static void film_meter(File out, int pictures) {
  enum { DIGITS = 8 };
  Random random = {4};
  const Image image = new_image(DIGITS * CELL_WIDTH, CELL_HEIGHT);
  for (int i = 0, count = 31415926; i < pictures; i++, count = (count + 1234567) % 100000000) {
    char comment[32];
    const int end = snprintf(comment, sizeof comment, "synthetic %08d", count);
    for (int column = 0; column < DIGITS; column++) {
      draw_digit(comment[end - DIGITS + column] - '0', &random, image.pixels + column * CELL_WIDTH,
                 image.width);
    }
    write_pgm(out, &image, comment);
  }
}

int main(int argc, char** argv) {
  if (argc < 2) usage(USAGE);
  const int count = argc > 2 ? number_argument(argv[2], "the length", 1, 10000) : 20;
  const File out = open_output("-");
  if (strcmp(argv[1], "camera") == 0 && (argc <= 3 || argc == 5)) {
    const int width = argc == 5 ? number_argument(argv[3], "WIDTH", 1, MAX_SIDE) : 640;
    const int height = argc == 5 ? number_argument(argv[4], "HEIGHT", 1, MAX_SIDE) : 480;
    film_street(out, count, width, height);
  } else if (strcmp(argv[1], "vibration") == 0 && argc <= 3) {
    record_motor(out, count);
  } else if (strcmp(argv[1], "meter") == 0 && argc <= 3) {
    film_meter(out, count);
  } else {
    usage(USAGE);
  }
  close_output(out);
}
