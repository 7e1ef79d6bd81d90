// Reads WAV sound from a file or a pipe: PCM of 8 to 32 bits, and floating point.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "support.h"

enum { MAX_CHANNELS = 8, MIN_RATE = 1000, MAX_RATE = 384000 };

typedef struct {
  File file;
  int channels, rate, sample_size;
  bool floating;
  bool endless;        // Its writer could not know the length, so it lasts as long as the stream.
  uint32_t remaining;  // Or else, bytes of sound still to come.
  uint8_t* bytes;      // One second, as stored.
} Wav;

// Little-endian numbers.
static inline uint32_t le16(const uint8_t* bytes) { return bytes[0] | (uint32_t)bytes[1] << 8; }
static inline uint32_t le32(const uint8_t* bytes) { return le16(bytes) | le16(bytes + 2) << 16; }

static inline void wav_header_bytes(const Wav* wav, uint8_t* bytes, size_t count) {
  if (fread(bytes, 1, count, wav->file.stream) != count) {
    fail_reading(wav->file, "ends before its sound begins");
  }
}

// Reads the start of a "fmt " chunk of `size` bytes, and returns how many of them that took.
static inline uint32_t wav_format(Wav* wav, uint32_t size) {
  enum { PCM = 1, FLOAT = 3, EXTENSIBLE = 0xFFFE };
  uint8_t format[26] = {0};
  if (size > sizeof format) size = sizeof format;
  wav_header_bytes(wav, format, size);
  const char* name = wav->file.name;
  unsigned code = le16(format);
  if (code == EXTENSIBLE) code = le16(format + 24);
  const unsigned channels = le16(format + 2), rate = le32(format + 4);
  const unsigned frame_size = le16(format + 12), bits = le16(format + 14);
  if (!(code == PCM && bits >= 8 && bits <= 32) && !(code == FLOAT && (bits == 32 || bits == 64))) {
    fail("%s: has encoding %u with %u bits, not PCM or floating point; convert it with sox -b 16",
         name, code, bits);
  }
  if (channels < 1 || channels > MAX_CHANNELS) {
    fail("%s: has %u channels; from 1 to %d are read", name, channels, MAX_CHANNELS);
  }
  if (rate < MIN_RATE || rate > MAX_RATE) {
    fail("%s: has %u samples a second; from %d to %d are read", name, rate, MIN_RATE, MAX_RATE);
  }
  if (frame_size != channels * ((bits + 7) / 8)) {
    fail("%s: has frames of %u bytes for %u channels of %u bits; record it with another format",
         name, frame_size, channels, bits);
  }
  wav->channels = (int)channels;
  wav->rate = (int)rate;
  wav->sample_size = (int)(frame_size / channels);
  wav->floating = code == FLOAT;
  return size;
}

static inline Wav open_wav(const char* path) {
  Wav wav = {.file = open_input(path)};
  uint8_t bytes[4096];
  const size_t size = fread(bytes, 1, 12, wav.file.stream);
  if (size == 0) fail_reading(wav.file, "is empty");
  if (size != 12 || memcmp(bytes + 8, "WAVE", 4) != 0 ||
      (memcmp(bytes, "RIFF", 4) != 0 && memcmp(bytes, "RF64", 4) != 0)) {
    fail_reading(wav.file, "is not a little-endian WAV file; convert it with sox or ffmpeg");
  }
  for (;;) {
    wav_header_bytes(&wav, bytes, 8);
    wav.remaining = le32(bytes + 4);
    if (memcmp(bytes, "data", 4) == 0) break;
    // Chunks are padded to an even size, and a pipe cannot seek past them.
    uint64_t skip = (uint64_t)wav.remaining + wav.remaining % 2;
    if (memcmp(bytes, "fmt ", 4) == 0) skip -= wav_format(&wav, wav.remaining);
    for (size_t part = 0; skip > 0; skip -= part) {
      part = skip < sizeof bytes ? (size_t)skip : sizeof bytes;
      wav_header_bytes(&wav, bytes, part);
    }
  }
  if (wav.channels == 0) fail("%s: has no format chunk before its sound", wav.file.name);
  // Into a pipe, arecord, sox and ffmpeg each claim about 2 or 4 GiB, and other writers nothing.
  wav.endless = wav.remaining == 0 || wav.remaining >= 0x7FFF0000;
  wav.bytes = allocate((size_t)wav.rate * wav.channels, wav.sample_size);
  return wav;
}

// Full scale is 1.
static inline float wav_sample(const Wav* wav, const uint8_t* bytes) {
  switch (wav->sample_size) {
    case 1:
      return (float)(bytes[0] - 128) / 0x1p7f;
    case 2:
      return (float)(int16_t)le16(bytes) / 0x1p15f;
    case 3:
      return (float)((int16_t)le16(bytes + 1) * 256 + bytes[0]) / 0x1p23f;
    case 4: {
      const uint32_t bits = le32(bytes);
      float value = (float)(int32_t)bits / 0x1p31f;
      if (wav->floating) memcpy(&value, &bits, sizeof value);
      return value;
    }
    default: {
      const uint64_t bits = (uint64_t)le32(bytes + 4) << 32 | le32(bytes);
      double value = 0;
      memcpy(&value, &bits, sizeof value);
      return (float)value;
    }
  }
}

// Reads a second into `samples`, one channel after another. Returns false if less is left.
static inline bool read_second(Wav* wav, float* samples) {
  const size_t whole = (size_t)wav->rate * wav->channels * wav->sample_size;
  const size_t wanted = wav->endless || whole < wav->remaining ? whole : wav->remaining;
  const size_t size = fread(wav->bytes, 1, wanted, wav->file.stream);
  if (size < wanted && (!wav->endless || ferror(wav->file.stream))) {
    fail_reading(wav->file, "is cut short: its header promises more sound");
  }
  if (size < whole) return false;
  if (!wav->endless) wav->remaining -= (uint32_t)size;

  const uint8_t* next = wav->bytes;
  for (int i = 0; i < wav->rate; i++) {
    for (int channel = 0; channel < wav->channels; channel++, next += wav->sample_size) {
      const float sample = wav_sample(wav, next);
      if (!(fabsf(sample) < 1e10f)) fail("%s: has a sample of %g", wav->file.name, sample);
      samples[channel * wav->rate + i] = sample;
    }
  }
  return true;
}
