// Reads the device's temperatures through sensor_plugin.c, and publishes a line for each.
//
//     ferry cc -O2 examples/sensor.c -o sensor.wasm
//     ferry run --plugin build/examples/sensor_plugin.so [--connect HOST:PORT] sensor.wasm
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SENSOR(name) __attribute__((import_module("sensor"), import_name(name)))
SENSOR("celsius") double sensor_celsius(int zone);
SENSOR("label") int sensor_label(int zone, char* buffer, unsigned capacity);

int main(void) {
  const char* sockets = getenv("FERRY_SOCKETS");
  const int output = sockets ? atoi(sockets) : STDOUT_FILENO;
  char label[64];
  int zone = 0;
  for (; sensor_label(zone, label, sizeof label); ++zone) {
    if (dprintf(output, "%s %.1f\n", label, sensor_celsius(zone)) < 0) {
      perror("sensor: cannot publish");
      return 1;
    }
  }
  if (zone == 0) fputs("sensor: this device has no thermal zone\n", stderr);
  return zone == 0;
}
