// Measures programs on every processor, through a real server and real `ferry run` clients.
#pragma once

#include <filesystem>
#include <optional>

#include "common/base/file.hpp"
#include "common/base/process.hpp"
#include "server/calibrate/training.hpp"

namespace ferry::calibrate {

/// `ferry run MODULE ARGUMENTS SIZE CALLS` makes so many calls of parallel work, in proportion to
/// the size. It ends with status 3 for a size that is too large.
struct Program {
  std::string name;
  std::filesystem::path module;
  std::vector<std::string> arguments;
  /// What `--only` is given.
  std::string function = "*";
};

class SurveyRunner {
 public:
  /// Starts a server with these flags. No size is tried past one that took `longest_seconds`.
  SurveyRunner(const std::vector<std::string>& server_flags, double longest_seconds);

  /// At ever larger sizes, and then around the one at which the best processor changes. Throws
  /// Error.
  std::vector<Measurement> sweep(const Program& program);
  /// Sweeps of a kernel of the corpus, which takes a number of passes after its `arguments`.
  std::vector<Measurement> sweep_passes(Program kernel);

 private:
  std::optional<std::vector<Measurement>> run(const Program& program, uint64_t size, size_t calls);
  std::vector<Case> measure(const Program& program, uint64_t size, size_t turns);

  double longest_seconds_;
  TemporaryFolder folder_;
  std::optional<Process> server_;
  std::string address_;
  size_t processors_ = 0;
};

/// The geometric middle of the last two sizes between which the best processor changes. The cases
/// are of one loop with one number of passes.
std::optional<double> break_even(std::vector<Case> cases);

}  // namespace ferry::calibrate
