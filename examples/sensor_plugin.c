// A plugin that gives a program Linux's thermal sensors, and no other file. sensor.c uses it.
//
//     cc -shared -fPIC -Ivm/include examples/sensor_plugin.c -o sensor_plugin.so
//
// SENSOR_FOLDER names another folder to stand for /sys/class/thermal.
#include <ferry/embed.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Reads the one line of a zone's attribute, and says whether there was one.
static int read_attribute(int32_t zone, const char* attribute, char* line, int capacity) {
  const char* folder = getenv("SENSOR_FOLDER");
  char path[4096];
  snprintf(path, sizeof path, "%s/thermal_zone%d/%s", folder ? folder : "/sys/class/thermal", zone,
           attribute);
  FILE* file = fopen(path, "re");
  if (file == NULL) return 0;
  const int found = fgets(line, capacity, file) != NULL;
  fclose(file);
  if (found) line[strcspn(line, "\r\n")] = '\0';
  return found;
}

// double celsius(int zone): NaN if the zone gives no reading.
static ferry_error* celsius(void* data, ferry_guest* guest, const ferry_value* arguments,
                            ferry_value* results) {
  (void)data, (void)guest;
  char line[32];
  results[0].as.f64 = NAN;
  if (!read_attribute(arguments[0].as.i32, "temp", line, sizeof line)) return NULL;
  char* end = NULL;
  const long millidegrees = strtol(line, &end, 10);
  if (end != line && *end == '\0') results[0].as.f64 = (double)millidegrees / 1000;
  return NULL;
}

// int label(int zone, char* buffer, unsigned capacity): zero if there is no such zone.
static ferry_error* label(void* data, ferry_guest* guest, const ferry_value* arguments,
                          ferry_value* results) {
  (void)data;
  const uint32_t capacity = (uint32_t)arguments[2].as.i32;
  void* buffer = NULL;
  ferry_error* error =
      ferry_guest_writable_bytes(guest, arguments[1].as.address, capacity, &buffer);
  if (error != NULL) return error;
  char line[64];
  results[0].as.i32 = read_attribute(arguments[0].as.i32, "type", line, sizeof line);
  if (results[0].as.i32) snprintf(buffer, capacity, "%s", line);
  return NULL;
}

ferry_error* ferry_plugin_v1(ferry_imports* imports) {
  ferry_error* error =
      ferry_imports_define(imports, "sensor", "celsius", "(i32) -> f64", celsius, NULL, NULL);
  if (error != NULL) return error;
  return ferry_imports_define(imports, "sensor", "label", "(i32, i32, i32) -> i32", label, NULL,
                              NULL);
}
