// Writes programs of random OpenMP loops, each of which is compared with the same loop run
// serially.
#pragma once

#include <cstdint>
#include <string>

namespace ferry::test {

enum class Language { c, cpp };

/// The program prints the text of each loop that disagrees, and then "COUNT loops".
std::string random_loops(uint64_t seed, int count, Language language);

}  // namespace ferry::test
