// Checks an invariant of Ferry's own code. Input is never checked this way: bad input throws Error.
#pragma once

namespace ferry {

[[noreturn]] void assertion_failed(const char* place);

}  // namespace ferry

#define FERRY_QUOTE(text) #text
#define FERRY_LINE_TEXT(line) FERRY_QUOTE(line)

/// It is on in every build, so the tests run the code that users get, and a broken invariant stops
/// a program before it gives a wrong result. Keep it off the paths that run for each instruction.
#define FERRY_ASSERT(condition) \
  ((condition) ? void() : ::ferry::assertion_failed(__FILE_NAME__ ":" FERRY_LINE_TEXT(__LINE__)))
