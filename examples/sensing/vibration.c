// Watches a machine's vibration: learns its usual spectrum, and scores each second against that.
#include <unistd.h>

#include "wav.h"

static const char USAGE[] =
    "vibration [-l SECONDS] [SOUND.wav]\n"
    "  Reads standard input if no file is named. The first SECONDS (5) are taken to be healthy.";

enum {
  BANDS = 64,           // Of equal width, up to half the sampling rate.
  MAX_SEGMENT = 65536,  // Enough for MAX_RATE.
  ALARM = 6,            // A score above this is an anomaly.
};

typedef struct {
  float re, im;
} Complex;

typedef struct {
  int segment;  // Samples in one transform: a power of two, and at least a tenth of a second.
  float* window;
  Complex* roots;  // Of unity.
} Analyser;

// One band's level in decibels: now, and its sums while the machine was healthy.
typedef struct {
  double level, sum, squares;
} Band;

static Analyser new_analyser(int rate) {
  int n = 2 * BANDS;
  while (n < rate / 10) n *= 2;
  const Analyser analyser = {n, allocate(n, sizeof(float)), allocate(n / 2, sizeof(Complex))};
  for (int i = 0; i < n; i++) {
    const double angle = 2 * PI * i / n, cosine = cos(angle);
    analyser.window[i] = (float)(0.5 - 0.5 * cosine);  // Hann's.
    if (i < n / 2) analyser.roots[i] = (Complex){(float)cosine, (float)-sin(angle)};
  }
  return analyser;
}

// The fast Fourier transform of Cooley and Tukey, in place.
static void fft(Complex* values, int n, const Complex* roots) {
  for (int i = 1, reversed = 0; i < n; i++) {
    int bit = n / 2;
    for (; reversed & bit; bit /= 2) reversed ^= bit;
    reversed |= bit;
    if (i < reversed) {
      const Complex value = values[i];
      values[i] = values[reversed];
      values[reversed] = value;
    }
  }
  for (int half = 1, stride = n / 2; half < n; half *= 2, stride /= 2) {
    for (int start = 0; start < n; start += 2 * half) {
      for (int k = 0; k < half; k++) {
        const Complex a = values[start + k], b = values[start + k + half], w = roots[k * stride];
        const Complex turned = {b.re * w.re - b.im * w.im, b.re * w.im + b.im * w.re};
        values[start + k] = (Complex){a.re + turned.re, a.im + turned.im};
        values[start + k + half] = (Complex){a.re - turned.re, a.im - turned.im};
      }
    }
  }
}

// Welch's method: each band's level is its mean power over windowed segments that overlap.
static void measure_bands(const Analyser* analyser, const float* samples, int count, Band* bands) {
  const int n = analyser->segment, bins = n / 2 / BANDS;
  Complex spectrum[MAX_SEGMENT];
  double power[BANDS] = {0};
  int segments = 0;
  for (int start = 0; start + n <= count; start += n / 4, segments++) {
    for (int i = 0; i < n; i++)
      spectrum[i] = (Complex){samples[start + i] * analyser->window[i], 0};
    fft(spectrum, n, analyser->roots);
    // The first two bins hold the sensor's offset, such as gravity.
    for (int i = 2; i < n / 2; i++) {
      power[i / bins] += spectrum[i].re * spectrum[i].re + spectrum[i].im * spectrum[i].im;
    }
  }
  for (int i = 0; i < BANDS; i++) bands[i].level = 10 * log10(power[i] / segments / n / n + 1e-14);
}

// How many standard deviations the level is from its healthy mean. A few seconds understate the
// deviation, so one decibel is the least.
static double score(const Band* band, int seconds) {
  const double mean = band->sum / seconds, variance = band->squares / seconds - mean * mean;
  return fabs(band->level - mean) / sqrt(fmax(variance, 1));
}

static void print_score(long second, const Wav* wav, const Band* bands, int healthy) {
  int worst = 0;
  for (int i = 1; i < wav->channels * BANDS; i++) {
    if (score(&bands[i], healthy) > score(&bands[worst], healthy)) worst = i;
  }
  const double highest = score(&bands[worst], healthy), width = wav->rate / 2.0 / BANDS;
  const int band = worst % BANDS;
  printf("second %ld: score %.1f", second, highest);
  if (highest > ALARM) {
    printf(", ANOMALY from %.0f to %.0f Hz on channel %d", band * width, (band + 1) * width,
           worst / BANDS + 1);
  }
  putchar('\n');
}

int main(int argc, char** argv) {
  int healthy = 5;
  for (int option; (option = getopt(argc, argv, "l:")) != -1;) {
    if (option != 'l') usage(USAGE);
    healthy = number_argument(optarg, "the seconds to learn from", 2, 86400);
  }
  if (argc - optind > 1) usage(USAGE);
  Wav wav = open_wav(optind < argc ? argv[optind] : "-");
  const Analyser analyser = new_analyser(wav.rate);
  float* samples = allocate((size_t)wav.channels * wav.rate, sizeof *samples);
  Band bands[MAX_CHANNELS * BANDS] = {0};

  long second = 0;
  while (read_second(&wav, samples)) {
    for (int channel = 0; channel < wav.channels; channel++) {
      measure_bands(&analyser, samples + channel * wav.rate, wav.rate, bands + channel * BANDS);
    }
    if (++second > healthy) {
      print_score(second, &wav, bands, healthy);
    } else {
      for (int i = 0; i < wav.channels * BANDS; i++) {
        bands[i].sum += bands[i].level;
        bands[i].squares += bands[i].level * bands[i].level;
      }
      printf("second %ld: learning\n", second);
    }
    flush_results();
  }
  if (second <= healthy) {
    fail("%s: has %ld whole seconds, and the first %d are for learning (-l)", wav.file.name, second,
         healthy);
  }
}
