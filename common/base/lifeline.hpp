// A pipe that ties a child's whole process group to its parent. The kernel kills the group when the
// parent's end closes, which it does however the parent ends. The signal that a child gets on its
// parent's death would not reach the programs that a compiler starts.
#pragma once

#include <stop_token>

#include "common/base/process.hpp"

namespace ferry {

/// Makes a child that calls hold_lifeline lead a process group, which is killed when the pipe is
/// destroyed or this process ends.
Pipe add_lifeline(Command& command);

/// As run_process, for a child that calls hold_lifeline. The child leads a process group, which is
/// killed when the child ends, when this process ends, or on `stop`, which throws Error.
Finished run_with_lifeline(Command command, std::chrono::milliseconds timeout,
                           const std::string& input, const std::stop_token& stop);

/// The child's side, before it starts anything. Throws Error.
void hold_lifeline();

}  // namespace ferry
