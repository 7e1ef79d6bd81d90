// Counts the bytes in which a pattern differs from each of many windows of a text. The further
// apart the windows are, the worse a GPU reads them, while a CPU does not mind.
// usage: windows STRIDE WINDOWS LENGTH CALLS
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

void compare(const uint8_t* restrict text, const uint8_t* restrict pattern,
             uint8_t* restrict scores, int stride, int windows, int length) {
#pragma omp parallel for
  for (int window = 0; window < windows; window++) {
    uint8_t differing = 0;
    for (int i = 0; i < length; i++) differing += text[window * stride + i] != pattern[i];
    scores[window] = differing;
  }
}

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  int stride = atoi(argv[1]), windows = atoi(argv[2]), length = atoi(argv[3]);
  size_t words = ((size_t)stride * windows + length) / 4 + 1;
  uint32_t* text = malloc(4 * words);
  uint8_t* scores = malloc(windows);
  if (!text || !scores) return 1;
  for (uint32_t i = 0, state = 1; i < words; i++) {
    text[i] = (state = state * 1664525 + 1013904223) >> 6 & 0x03030303;
  }
  for (int call = atoi(argv[4]); call > 0; call--) {
    compare((uint8_t*)text, (uint8_t*)text + 1, scores, stride, windows, length);
  }
  uint32_t digest = 0;
  for (int window = 0; window < windows; window++) digest = digest * 31 + scores[window];
  printf("%08x\n", digest);
}
