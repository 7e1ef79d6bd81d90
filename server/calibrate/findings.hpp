// What `ferry calibrate` prints, as Markdown.
#pragma once

#include "server/calibrate/training.hpp"

namespace ferry::calibrate {

std::string describe_training(std::span<const Case> cases, const Training& training);

/// How `model`, which was trained on `lessons`, chooses for `tests`.
std::string describe_test(std::span<const Case> lessons, const schedule::Model& model,
                          std::span<const Case> tests);

}  // namespace ferry::calibrate
