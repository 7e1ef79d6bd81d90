// Runs the scripts of the WebAssembly test suites on the device's instances and threads.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "vm/runtime/instance.hpp"

namespace ferry::spec {

using TierMaker = std::function<std::unique_ptr<NativeTier>(Instance&)>;

/// Expects that so many commands of a folder under FERRY_TEST_DATA pass, and that none fails. With
/// `make_tier`, the interpreter must run nothing. FERRY_BOUNDS asks for explicit checks in all
/// scripts but the three that test addresses.
void run_on_device(std::string_view relative, size_t expected_count,
                   const TierMaker& make_tier = nullptr);

}  // namespace ferry::spec
