// `ferry doctor`: tries each part that is installed, and the link to a server.
#pragma once

#include <string>
#include <vector>

namespace ferry::cli {

/// Takes what follows the verb, and returns the exit status. Throws Error.
int doctor(std::vector<std::string> arguments);

}  // namespace ferry::cli
