// How `ferry cc` runs clang.
#pragma once

#include "compiler/driver/command_line.hpp"

namespace ferry::cc {

/// A tool has failed, and has said why.
struct ToolFailure {
  int status;
};

/// Runs a program with this process's streams. Throws ToolFailure.
void run_tool(Arguments command);

/// The same, for clang with WASI as its target.
void run_clang(const Arguments& arguments);

/// Compiles one source with Ferry's pass and headers. `extra` comes after the user's flags.
void compile(const CommandLine& line, const Source& source, const Arguments& extra);

}  // namespace ferry::cc
