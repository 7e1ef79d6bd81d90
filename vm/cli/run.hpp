// `ferry run`: loads a module, runs it, and says how it ended.
#pragma once

#include <string>
#include <vector>

namespace ferry::cli {

/// Takes what follows the verb, and returns the exit status. Throws Error.
int run(std::vector<std::string> arguments);

}  // namespace ferry::cli
