// Compiles units on several threads, and tries a failed one again in plainer ways.
#pragma once

#include <functional>
#include <mutex>

#include "translator/c_compiler.hpp"
#include "vm/pack/pack.hpp"

namespace ferry {

using Units = std::vector<std::vector<uint32_t>>;

/// How many compilers run at once, and the memory that each may take.
struct CompileBudget {
  /// For at most `processors` compilers in `free_bytes`. Throws Error if not even one fits.
  static CompileBudget within(uint64_t free_bytes, unsigned processors);

  unsigned jobs = 1;
  uint64_t memory = 0;
};

class UnitBuilder {
 public:
  /// Is given each record, by one thread at a time.
  using Output = std::function<void(const PackRecord&)>;

  /// `writer` and `compiler` must outlive it.
  UnitBuilder(const UnitWriter& writer, const CCompiler& compiler, std::filesystem::path scratch,
              Output output);

  /// Each function ends up in one record: a unit, or a refusal. Throws Error if the compiler itself
  /// is at fault, or `output` throws.
  void build(const Units& units, unsigned jobs);

 private:
  void build_unit(std::span<const uint32_t> functions);
  std::string compile(std::span<const uint32_t> functions, std::string& failure);
  void check_compiler(const std::string& failure);
  void check_architecture(std::string_view unit) const;

  const UnitWriter& writer_;
  const CCompiler& compiler_;
  const std::filesystem::path scratch_;
  const Output output_;
  std::stop_source stop_;
  std::mutex mutex_;
};

}  // namespace ferry
