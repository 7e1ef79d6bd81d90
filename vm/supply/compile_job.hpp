// One ferry-compile that works for a running program, and the records that come out of it.
#pragma once

#include <functional>

#include "common/base/process.hpp"
#include "common/wasm/module.hpp"
#include "vm/pack/pack.hpp"
#include "vm/supply/compile_tools.hpp"

namespace ferry {

/// All that a job takes from the environment. It is read at a program's start, since the host may
/// change its environment while another thread starts a job.
struct CompileSetup {
  /// Throws Error with the reason if nothing can be compiled here.
  static CompileSetup find(Target::Architecture architecture);

  std::filesystem::path compiler;
  std::filesystem::path ferry_compile;
  std::filesystem::path scratch_parent;
  std::vector<std::string> environment;
};

/// Its processes end with it, with the thread that made it, and with this process.
class CompileJob {
 public:
  /// `priority` is one of compile_request's. Throws Error.
  CompileJob(const CompileSetup& setup, const Module& module, const PackCodec& codec,
             std::string_view priority, std::vector<uint32_t> hot, std::vector<uint32_t> others);

  /// Readable when `collect` has something to do.
  int descriptor() const { return output_.read_end.get(); }
  /// Gives `use` the records that have arrived, and says whether more may come. Throws Error if the
  /// job has failed.
  bool collect(const std::function<void(const PackRecord&)>& use);

 private:
  void check_end() const;

  const PackCodec& codec_;
  ScratchFolder scratch_;
  Descriptor complaints_;
  Pipe output_;
  std::optional<Pipe> lifeline_;
  std::optional<Process> process_;
  std::string arrived_;
  bool has_header_ = false;
  bool has_record_ = false;
};

}  // namespace ferry
