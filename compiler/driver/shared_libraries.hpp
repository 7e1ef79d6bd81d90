// Stands in for shared libraries. A module cannot load code, so what `-shared` makes is an archive.
#pragma once

#include <filesystem>

#include "compiler/driver/command_line.hpp"

namespace ferry::cc {

/// Replaces each `-lNAME` that names a library in a `-L` folder by its path, so that `libNAME.so`
/// is found too, and has the linker keep the constructors of every shared library.
Arguments with_shared_libraries(const Arguments& inputs);

/// Writes an archive of the objects among `inputs` and of the members of the libraries among them.
/// `inputs` comes from `with_shared_libraries`. Scratch files are made beside `output`.
void make_shared_library(const Arguments& inputs, const std::filesystem::path& output);

}  // namespace ferry::cc
