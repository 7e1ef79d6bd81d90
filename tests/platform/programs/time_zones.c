// Local times under rules, under named zones and in the device's own zone. It prints what gcc's
// build prints.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void show(time_t time) {
  char text[64];
  struct tm local = *localtime(&time);
  strftime(text, sizeof text, "%F %T %Z %z", &local);
  printf("%s %d %d\n", text, local.tm_isdst, mktime(&local) == time);
}

static void show_zone(void) {
  const time_t new_year = 1767225600, noon_in_july = 1782907200;  // Both in 2026.
  show(noon_in_july);
  show(100000000);
  show(noon_in_july + 60 * 31556952LL);
  int offset = localtime(&new_year)->tm_gmtoff;
  for (time_t time = new_year; time < new_year + 3 * 365 * 86400; time += 86400) {
    if (localtime(&time)->tm_gmtoff == offset) continue;
    time_t change = time - 86400;
    while (localtime(&change)->tm_gmtoff == offset) change += 900;
    show(change - 1), show(change);
    offset = localtime(&time)->tm_gmtoff;
  }
  // The last one falls into the hour that Europe skips.
  struct tm times[] = {{0, 0, 12, 1, 6, 126, .tm_isdst = -1},
                       {0, 0, 12, 40, 0, 126, .tm_isdst = 0},
                       {0, 30, 2, 29, 2, 126, .tm_isdst = -1}};
  for (int i = 0; i < 3; ++i) show(mktime(&times[i]));
}

int main(void) {
  const char* rules[] = {"CET-1CEST,M3.5.0,M10.5.0/3", "<+0545>-5:45",
                         "NZST-12NZDT,M9.5.0,M4.1.0/3", "AAA3BBB,J60/-1,300/26", "UTC0"};
  const char* names[] = {"Europe/Berlin", ":America/New_York", "Australia/Lord_Howe",
                         "Asia/Kolkata"};
  unsetenv("TZ");
  show_zone();
  for (int i = 0; i < 5; ++i) {
    setenv("TZ", rules[i], 1);
    tzset();
    printf("%s %s %ld %d\n", tzname[0], tzname[1], timezone, daylight);
    show_zone();
  }
  for (int i = 0; i < 4; ++i) {
    setenv("TZ", names[i], 1);
    show_zone();
  }
}
