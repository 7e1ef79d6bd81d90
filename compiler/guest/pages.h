// The pages in which memory travels to a server.
#pragma once

#include <stdint.h>

/// As sync_page_size.
enum { page_size = 4096 };

/// Zero if the result does not fit.
static inline uintptr_t round_up_to_page(uintptr_t number) {
  return (number + page_size - 1) / page_size * page_size;
}
