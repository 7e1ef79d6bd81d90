// Whether parallel loops run on the server's threads or on accelerators.
#pragma once

#include <cstdint>

namespace ferry {

/// The values of `ferry serve --place`.
enum class Placement : uint8_t { automatic, cpu, opencl };

}  // namespace ferry
