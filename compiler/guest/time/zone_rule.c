// The rules that POSIX's TZ variable can give, with the longer hours of RFC 8536.
#include "compiler/guest/time/zone_rule.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

int __month_to_secs(int month, int is_leap);
long long __year_to_secs(long long years_since_1900, int* is_leap);

enum { hour = 3600, day = 24 * hour, average_year = 31556952 };

const char* __ferry_zone_name(const char* text, int size) {
  static struct kept_name {
    struct kept_name* next;
    char text[];
  }* names;
  for (const struct kept_name* name = names; name != NULL; name = name->next) {
    if (strncmp(name->text, text, size) == 0 && name->text[size] == '\0') return name->text;
  }
  struct kept_name* name = calloc(1, sizeof *name + size + 1);
  if (name == NULL) return "";
  name->next = names;
  names = name;
  return memcpy(name->text, text, size);
}

static bool skip(const char** text, char wanted) {
  return **text == wanted ? ++*text, true : false;
}

static bool parse_number(const char** text, int least, int most, int* number) {
  if (!isdigit((unsigned char)**text)) return false;
  for (*number = 0; isdigit((unsigned char)**text) && *number <= most; ++*text)
    *number = *number * 10 + **text - '0';
  return *number >= least && *number <= most;
}

static bool parse_name(const char** text, const char** name) {
  const bool is_quoted = skip(text, '<');
  const char* start = *text;
  while (isalpha((unsigned char)**text) || (is_quoted && **text != '\0' && **text != '>')) ++*text;
  const int size = *text - start;
  if (size < 3 || (is_quoted && !skip(text, '>'))) return false;
  *name = __ferry_zone_name(start, size);
  return true;
}

/// [+-]hh[:mm[:ss]]
static bool parse_time(const char** text, int* result) {
  const bool is_negative = !skip(text, '+') && skip(text, '-');
  int hours = 0, minutes = 0, seconds = 0;
  if (!parse_number(text, 0, 167, &hours)) return false;
  if (skip(text, ':') && !parse_number(text, 0, 59, &minutes)) return false;
  if (skip(text, ':') && !parse_number(text, 0, 59, &seconds)) return false;
  *result = (is_negative ? -1 : 1) * (hours * hour + minutes * 60 + seconds);
  return true;
}

/// The text counts westwards.
static bool parse_offset(const char** text, int* offset) {
  if (!parse_time(text, offset)) return false;
  *offset = -*offset;
  return true;
}

static bool parse_change(const char** text, struct zone_change* change) {
  if (!skip(text, ',')) return false;
  change->kind = skip(text, 'M') ? 'M' : skip(text, 'J') ? 'J' : 'D';
  const bool has_day = change->kind == 'M'
                           ? parse_number(text, 1, 12, &change->month) && skip(text, '.') &&
                                 parse_number(text, 1, 5, &change->week) && skip(text, '.') &&
                                 parse_number(text, 0, 6, &change->day)
                           : parse_number(text, change->kind == 'J', 365, &change->day);
  change->seconds = 2 * hour;
  return has_day && (!skip(text, '/') || parse_time(text, &change->seconds));
}

bool __ferry_parse_zone_rule(const char* text, struct zone_rule* rule) {
  *rule = (struct zone_rule){0};
  if (!parse_name(&text, &rule->winter.name) || !parse_offset(&text, &rule->winter.offset))
    return false;
  rule->summer = rule->winter;
  if (*text == '\0') return true;
  rule->summer.is_summer = true;
  rule->summer.offset += hour;
  if (!parse_name(&text, &rule->summer.name)) return false;
  if (*text != '\0' && *text != ',' && !parse_offset(&text, &rule->summer.offset)) return false;
  // Without dates the changes are those of the United States, as in glibc.
  if (*text == '\0') text = ",M3.2.0,M11.1.0";
  return parse_change(&text, &rule->summer_start) && parse_change(&text, &rule->summer_end) &&
         *text == '\0';
}

/// As seconds since 1970 by the local clocks.
static int64_t local_time_of(const struct zone_change* change, int64_t years_since_1900) {
  int is_leap = 0;
  const int64_t year = __year_to_secs(years_since_1900, &is_leap);
  if (change->kind != 'M') {
    const int days = change->day - (change->kind == 'J' && !(is_leap && change->day >= 60));
    return year + days * day + change->seconds;
  }
  const int start = __month_to_secs(change->month - 1, is_leap);
  const int length =
      change->month == 12 ? 31 : (__month_to_secs(change->month, is_leap) - start) / day;
  // The first day of 1970 was a Thursday.
  const int first_weekday = ((year + start) / day % 7 + 7 + 4) % 7;
  int days = (change->day - first_weekday + 7) % 7 + 7 * (change->week - 1);
  if (days >= length) days -= 7;
  return year + start + days * day + change->seconds;
}

struct zone_period __ferry_period_by_rule(const struct zone_rule* rule, int64_t time) {
  if (!rule->summer.is_summer) return rule->winter;
  // The latest change decides. The guess of the year may be out by one, and a change may spill
  // over.
  int64_t latest = INT64_MIN;
  bool is_summer = false;
  for (int64_t year = 70 + time / average_year - 2, last = year + 3; year <= last; ++year) {
    const int64_t start = local_time_of(&rule->summer_start, year) - rule->winter.offset;
    const int64_t end = local_time_of(&rule->summer_end, year) - rule->summer.offset;
    if (start <= time && start >= latest) latest = start, is_summer = true;
    if (end <= time && end > latest) latest = end, is_summer = false;
  }
  return is_summer ? rule->summer : rule->winter;
}
