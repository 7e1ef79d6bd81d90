// The server's part of `ferry doctor`: what this machine offers besides its cores.
#pragma once

namespace ferry {

/// Prints a line on the sandbox, the predictor and each OpenCL device. Returns the exit status.
int diagnose();

}  // namespace ferry
