// Reads and writes Netpbm's grey pictures. A file or stream may hold several, one after another.
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>

#include "support.h"

enum { MAX_SIDE = 8192 };

typedef struct {
  int width, height;
  uint8_t* pixels;  // Row by row, from 0 (black) to 255 (white).
} Image;

static inline Image new_image(int width, int height) {
  return (Image){width, height, allocate((size_t)width * height, 1)};
}

static inline void write_pgm(File file, const Image* image, const char* comment) {
  fprintf(file.stream, "P5\n# %s\n%d %d\n255\n", comment, image->width, image->height);
  fwrite(image->pixels, image->width, image->height, file.stream);
}

// The pictures of a list of files, or of standard input if the list is empty.
typedef struct {
  char** paths;  // Those yet to be opened, and then a null pointer.
  File file;
  long count;  // Pictures begun in this file.
  bool crlf;   // Whether this picture's header has Windows' line ends.
} Pictures;

static inline Pictures open_pictures(char** paths) {
  return *paths ? (Pictures){.paths = paths + 1, .file = open_input(*paths)}
                : (Pictures){.paths = paths, .file = open_input("-")};
}

_Noreturn static inline void pgm_fail(const Pictures* in, const char* problem) {
  fail("%s: picture %ld %s", in->file.name, in->count, problem);
}

// The next character of text, in which a comment counts as the end of its line.
static inline int pgm_character(Pictures* in) {
  int next = getc(in->file.stream);
  if (next == '#') {
    while (next != '\n' && next != '\r' && next != EOF) next = getc(in->file.stream);
  }
  return next;
}

// Reads a number and the one character after it, which it leaves in `*after`.
static inline int pgm_number(Pictures* in, const char* meaning, int least, int most, int* after) {
  int next = pgm_character(in);
  for (int before = *after; isspace(next); before = next, next = pgm_character(in)) {
    if (before == '\r' && next == '\n') in->crlf = true;
  }
  if (next == EOF) pgm_fail(in, "is cut short");
  int number = isdigit(next) ? 0 : -1;
  for (; isdigit(next) && number <= most; next = pgm_character(in)) {
    number = number * 10 + (next - '0');
  }
  if (number < least || number > most || !(isspace(next) || next == EOF)) {
    fail("%s: picture %ld: %s must be a whole number from %d to %d", in->file.name, in->count,
         meaning, least, most);
  }
  *after = next;
  return number;
}

// Moves to the next picture and gives the digit of its "P2" or "P5", or EOF after the last.
static inline int pgm_start(Pictures* in) {
  int next = 0;
  for (;;) {
    do next = pgm_character(in);
    while (isspace(next));
    if (next != EOF) break;
    if (in->count == 0 || ferror(in->file.stream)) fail_reading(in->file, "holds no picture");
    fclose(in->file.stream);
    if (!*in->paths) return EOF;
    *in = open_pictures(in->paths);
  }
  in->count++;
  in->crlf = false;
  FILE* stream = in->file.stream;
  if (next == 0xEF && getc(stream) == 0xBB && getc(stream) == 0xBF) next = getc(stream);  // A BOM.
  const int kind = next == 'P' ? getc(stream) : 0;
  if (kind != '2' && kind != '5') {
    pgm_fail(in, "is not a grey PGM (P2 or P5); convert it with ppmtopgm or ffmpeg -c:v pgm");
  }
  return kind;
}

// Reads the next picture into `image`, which starts zeroed. Returns false after the last.
static inline bool read_pgm(Pictures* in, Image* image) {
  const int kind = pgm_start(in);
  if (kind == EOF) return false;
  int after = 0;
  const int width = pgm_number(in, "the width", 1, MAX_SIDE, &after);
  const int height = pgm_number(in, "the height", 1, MAX_SIDE, &after);
  const int white = pgm_number(in, "the value of white", 1, 65535, &after);
  FILE* stream = in->file.stream;
  // One character ends the header, but a program on Windows may have written it as two.
  if (kind == '5' && in->crlf && after == '\r' && (after = getc(stream)) != '\n') {
    ungetc(after, stream);
  }
  if (width != image->width || height != image->height) {
    free(image->pixels);
    *image = new_image(width, height);
  }

  const size_t count = (size_t)width * height;
  if (kind == '5' && white == 255) {
    if (fread(image->pixels, 1, count, stream) != count) pgm_fail(in, "is cut short");
    return true;
  }
  for (size_t i = 0; i < count; i++) {
    int value = 0;
    if (kind == '2') {
      value = pgm_number(in, "each pixel", 0, white, &after);
    } else {
      const int high = white > 255 ? getc(stream) : 0, low = getc(stream);
      if (low == EOF) pgm_fail(in, "is cut short");
      value = high * 256 + low;
      if (value > white) pgm_fail(in, "has a pixel above its value of white");
    }
    image->pixels[i] = (uint8_t)((value * 255 + white / 2) / white);
  }
  return true;
}
