// What the gateway and ferry-predictor say to each other, one struct to a packet. Both are of
// one build.
#pragma once

#include <array>
#include <cstdint>

#include "predictor/traces/trend.hpp"

namespace ferry::predictor {

/// ferry-predictor's end of a SOCK_SEQPACKET pair.
inline constexpr int predictor_socket = 3;

/// The latest samples. They end with the window to forecast from, and are an example to learn from.
struct Question {
  uint64_t serial = 0;
  std::array<float, example_length> samples{};
};

/// The first, with serial zero, says that the model has loaded.
struct Answer {
  uint64_t serial = 0;
  Trend trend;
  double seconds = 0;
  uint64_t lessons = 0;
};

}  // namespace ferry::predictor
