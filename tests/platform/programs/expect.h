// Checks for programs that must behave alike when gcc builds them. A failure prints its line.
#pragma once

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define EXPECT(condition) \
  ((condition) ? 0 : printf("line %d: %s (%s)\n", __LINE__, #condition, strerror(errno)))
#define EXPECT_ERROR(call, error) EXPECT((errno = 0, (call) == -1 && errno == (error)))
