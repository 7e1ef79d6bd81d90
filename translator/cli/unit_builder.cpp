#include "translator/cli/unit_builder.hpp"

#include <elf.h>

#include <algorithm>
#include <atomic>
#include <thread>

namespace ferry {

CompileBudget CompileBudget::within(uint64_t free_bytes, unsigned processors) {
  /// gcc needs a third of this for a usual unit. The rest is for a large function.
  constexpr uint64_t usual_memory = 384 << 20;
  constexpr uint64_t least_memory = 48 << 20;
  constexpr uint64_t most_memory = uint64_t{3} << 30;
  // The program that is running may yet grow.
  const uint64_t memory = free_bytes / 4 * 3;
  if (memory < least_memory) {
    fail("only {} MiB of memory are free, which is too little for a C compiler", free_bytes >> 20);
  }
  const auto jobs = std::clamp<uint64_t>(memory / usual_memory, 1, std::max(processors, 1U));
  return {static_cast<unsigned>(jobs), std::min(memory / jobs, most_memory)};
}

UnitBuilder::UnitBuilder(const UnitWriter& writer, const CCompiler& compiler,
                         std::filesystem::path scratch, Output output)
    : writer_(writer),
      compiler_(compiler),
      scratch_(std::move(scratch)),
      output_(std::move(output)) {}

void UnitBuilder::build(const Units& units, unsigned jobs) {
  std::atomic<size_t> next = 0;
  std::exception_ptr failure;
  const auto work = [&] {
    try {
      for (size_t i = 0; !stop_.stop_requested() && (i = next++) < units.size();) {
        build_unit(units[i]);
      }
    } catch (...) {
      if (stop_.request_stop()) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> others;
    for (size_t i = 1; i < std::min<size_t>(jobs, units.size()); ++i) others.emplace_back(work);
    work();
  }
  if (failure) std::rethrow_exception(failure);
}

void UnitBuilder::build_unit(std::span<const uint32_t> functions) {
  std::string failure;
  const std::string unit = compile(functions, failure);
  if (unit.empty() && functions.size() > 1) {
    build_unit(functions.first(functions.size() / 2));
    build_unit(functions.subspan(functions.size() / 2));
    return;
  }
  const std::lock_guard lock(mutex_);
  output_({unit.empty() ? PackRecord::Kind::refusal : PackRecord::Kind::unit,
           {functions.begin(), functions.end()},
           unit.empty() ? failure : unit});
}

/// Empty, with `failure` set, if these functions are too much at any effort.
std::string UnitBuilder::compile(std::span<const uint32_t> functions, std::string& failure) {
  for (Effort most = Effort::full;;) {
    UnitSource source;
    try {
      source = writer_.write(functions, most);
    } catch (const Error& error) {
      failure = error.what();
      return {};
    }
    std::optional<std::string> unit;
    try {
      unit = compiler_.run(source, scratch_, compiler_.options().time_limit, stop_.get_token());
      failure = "the C compiler ran out of time";
    } catch (const Error& error) {
      failure = error.what();
    }
    if (unit) {
      check_architecture(*unit);
      return *unit;
    }
    check_compiler(failure);
    if (source.effort == Effort::none) return {};
    most = source.effort == Effort::full ? Effort::quick : Effort::none;
  }
}

/// Throws Error unless the unit was to blame. A refusal is remembered, and so is plainer code.
void UnitBuilder::check_compiler(const std::string& failure) {
  for (const int code : {ENOSPC, EDQUOT}) {
    if (failure.find(std::generic_category().message(code)) != std::string::npos) {
      fail_errno(fmt::format("the C compiler cannot write in {}", scratch_.parent_path().native()),
                 code);
    }
  }
  if (!compiler_.run(writer_.write({}), scratch_, compiler_.options().time_limit,
                     stop_.get_token())) {
    fail("{} does not finish even an empty unit", compiler_.options().program);
  }
}

void UnitBuilder::check_architecture(std::string_view unit) const {
  constexpr char machines[] = {EM_X86_64, static_cast<char>(EM_AARCH64), EM_ARM};
  constexpr size_t machine_at = offsetof(Elf64_Ehdr, e_machine);
  const Target::Architecture architecture = writer_.target().architecture;
  if (unit.size() <= machine_at ||
      unit[machine_at] != machines[static_cast<size_t>(architecture)]) {
    fail("{} does not make code for {}; name clang, or a gcc for that target, in FERRY_CC",
         compiler_.options().program, name_of(architecture));
  }
}

}  // namespace ferry
