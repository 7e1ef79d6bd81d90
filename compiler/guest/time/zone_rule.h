// The rules that POSIX's TZ variable can give, such as "CET-1CEST,M3.5.0,M10.5.0/3".
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// What the clocks of a zone show for a while.
struct zone_period {
  int offset;  ///< In seconds east of Greenwich.
  bool is_summer;
  const char* name;  ///< It lives as long as the program.
};

/// The moment in each year at which the clocks change.
struct zone_change {
  char kind;  ///< 'M' for a weekday of a month, 'J' for a day that skips 29 February, or else 'D'.
  int month, week, day;
  int seconds;  ///< After midnight, by the clocks before the change.
};

struct zone_rule {
  struct zone_period winter, summer;  ///< They are the same if the clocks never change.
  struct zone_change summer_start, summer_end;
};

bool __ferry_parse_zone_rule(const char* text, struct zone_rule* rule);
struct zone_period __ferry_period_by_rule(const struct zone_rule* rule, int64_t time);

/// A lasting copy of a zone's abbreviation. Equal ones share it.
const char* __ferry_zone_name(const char* text, int size);
