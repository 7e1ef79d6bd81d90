// Local time, by the TZ variable or else the device's own zone. Ferry supplies the zones' files,
// whose format is that of RFC 8536.
#include "compiler/guest/musl.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "compiler/guest/host.h"
#include "compiler/guest/time/zone_rule.h"
#include "lock.h"

char* tzname[2] = {"UTC", "UTC"};
long timezone;
int daylight;

enum { header_size = 44, type_size = 6, day = 86400 };

static struct zone {
  bool is_loaded;
  char* variable;  ///< What TZ was when the zone was loaded, or null.
  uint8_t* file;
  /// These are parts of the file. The clocks take the type `choices[i]` at `times[i]`.
  const uint8_t *times, *choices, *types;
  const char* names;
  uint32_t change_count;
  /// The rule holds after the last change.
  bool has_rule;
  struct zone_rule rule;
} zone;
static volatile int zone_lock[1] __attribute__((unused));

static uint32_t big_32(const uint8_t* bytes) {
  return (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

static int64_t time_of_change(uint32_t index) {
  return (int64_t)((uint64_t)big_32(zone.times + 8 * index) << 32 |
                   big_32(zone.times + 8 * index + 4));
}

static struct zone_period period_of_type(uint8_t index) {
  const uint8_t* type = zone.types + type_size * index;
  const char* name = zone.names + type[5];
  return (struct zone_period){(int32_t)big_32(type), type[4] != 0,
                              __ferry_zone_name(name, strlen(name))};
}

/// The counts in a header, in their order.
enum { utc_flags, standard_flags, leap_seconds, changes, types, name_bytes };
static uint64_t count_in(const uint8_t* header, int which) {
  return big_32(header + 20 + 4 * which);
}

/// The size of a header and its data, whose times have `width` bytes.
static uint64_t part_size(const uint8_t* header, int width) {
  return header_size + count_in(header, changes) * (width + 1) +
         count_in(header, types) * type_size + count_in(header, name_bytes) +
         count_in(header, leap_seconds) * (width + 4) + count_in(header, utc_flags) +
         count_in(header, standard_flags);
}

/// The file has a part with 32-bit times, one with 64-bit times, and a rule between two newlines.
static bool parse_file(uint8_t* file, uint32_t size) {
  if (size < header_size || part_size(file, 4) + header_size > size) return false;
  const uint8_t* header = file + part_size(file, 4);
  const uint64_t rule = part_size(file, 4) + part_size(header, 8) + 1;
  if (rule >= size || count_in(header, types) == 0 || count_in(header, leap_seconds) != 0)
    return false;
  file[size - 1] = '\0';
  zone.change_count = count_in(header, changes);
  zone.times = header + header_size;
  zone.choices = zone.times + 8 * zone.change_count;
  zone.types = zone.choices + zone.change_count;
  zone.names = (const char*)zone.types + type_size * count_in(header, types);
  for (uint32_t i = 0; i < zone.change_count; ++i) {
    if (zone.choices[i] >= count_in(header, types)) return false;
  }
  for (uint32_t i = 0; i < count_in(header, types); ++i) {
    if (zone.types[type_size * i + 5] >= count_in(header, name_bytes)) return false;
  }
  zone.has_rule = __ferry_parse_zone_rule((const char*)file + rule, &zone.rule);
  if (!zone.has_rule) {
    const uint8_t last = zone.change_count == 0 ? 0 : zone.choices[zone.change_count - 1];
    zone.rule.winter = zone.rule.summer = period_of_type(last);
  }
  return true;
}

/// An empty name is the device's own zone.
static bool load_file(const char* name) {
  static const char folder[] = "/usr/share/zoneinfo/";
  if (strcmp(name, "/etc/localtime") == 0) name = "";
  if (strncmp(name, folder, sizeof folder - 1) == 0) name += sizeof folder - 1;
  uint32_t size = 0;
  if (REQUEST(zone_get, ADDRESS(name), strlen(name), 0, 0, ADDRESS(&size)) != ERANGE) return false;
  zone.file = malloc(size);
  return zone.file != NULL &&
         REQUEST(zone_get, ADDRESS(name), strlen(name), ADDRESS(zone.file), size, ADDRESS(&size)) ==
             0 &&
         parse_file(zone.file, size);
}

/// What cannot be understood is UTC, as on Linux.
static void load_zone(void) {
  const char* variable = getenv("TZ");
  if (zone.is_loaded && (variable && zone.variable ? strcmp(variable, zone.variable) == 0
                                                   : variable == zone.variable))
    return;
  free(zone.variable);
  free(zone.file);
  zone = (struct zone){.is_loaded = true, .variable = variable ? strdup(variable) : NULL};
  const char* name = variable == NULL ? "" : variable + (*variable == ':');
  if ((variable != NULL && *name == '\0') || !load_file(name)) {
    zone.change_count = 0;
    zone.has_rule =
        __ferry_parse_zone_rule(name, &zone.rule) || __ferry_parse_zone_rule("UTC0", &zone.rule);
  }
  tzname[0] = (char*)zone.rule.winter.name;
  tzname[1] = (char*)zone.rule.summer.name;
  timezone = -zone.rule.winter.offset;
  daylight = zone.rule.summer.is_summer;
}

static struct zone_period period_at(int64_t time) {
  uint32_t past = 0;
  for (uint32_t end = zone.change_count; past < end;) {
    const uint32_t middle = (past + end) / 2;
    if (time_of_change(middle) <= time) {
      past = middle + 1;
    } else {
      end = middle;
    }
  }
  if (past == zone.change_count)
    return zone.has_rule ? __ferry_period_by_rule(&zone.rule, time) : zone.rule.winter;
  return period_of_type(past == 0 ? 0 : zone.choices[past - 1]);
}

/// The period in which the clocks show `local`. One that they skip or repeat has the earlier
/// period.
static struct zone_period period_showing(int64_t local) {
  const struct zone_period before = period_at(local - day), after = period_at(local + day);
  if (period_at(local - before.offset).offset == before.offset)
    return period_at(local - before.offset);
  return period_at(local - after.offset).offset == after.offset ? after : before;
}

/// The offset of the nearest period of the other season, for a struct tm that insists on it.
static int opposite_offset(int64_t time, struct zone_period period) {
  for (int distance = day; distance < 400 * day; distance += 7 * day) {
    for (int side = -1; side <= 1; side += 2) {
      const struct zone_period other = period_at(time + side * distance);
      if (other.is_summer != period.is_summer) return other.offset;
    }
  }
  return period.offset + (period.is_summer ? -3600 : 3600);
}

void tzset(void) {
  LOCK(zone_lock);
  load_zone();
  UNLOCK(zone_lock);
}

/// This is how musl's localtime and mktime ask.
void __secs_to_zone(long long time, int is_local, int* is_summer, int* offset, long* opposite,
                    const char** name) {
  LOCK(zone_lock);
  load_zone();
  const struct zone_period period = is_local ? period_showing(time) : period_at(time);
  // mktime reads it only after asking about a local time.
  if (opposite != NULL) *opposite = is_local ? opposite_offset(time, period) : 0;
  UNLOCK(zone_lock);
  *is_summer = period.is_summer;
  *offset = period.offset;
  *name = period.name;
}

/// For strftime's %Z. A struct tm that the program has filled in itself may have no zone.
const char* __tm_to_tzname(const struct tm* time) {
  return time->tm_zone != NULL ? time->tm_zone : tzname[time->tm_isdst > 0];
}
