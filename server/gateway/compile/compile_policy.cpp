#include "server/gateway/compile/compile_policy.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

namespace ferry {
namespace {

using Phase = CompileState::Phase;
using Line = std::span<const CompileState* const>;

/// A compile that is wanted gives way only where its side has this many more running. It then
/// still has no fewer than the other side, so the slot is never taken back.
constexpr uint64_t unfair_lead = 2;

/// What a token or a program holds.
struct Share {
  /// The place in line of its first compile.
  size_t place;
  uint64_t slots = 0;
  /// Of those slots, the ones whose compiles somebody waits for.
  uint64_t wanted = 0;
};

class Shares {
 public:
  explicit Shares(Line line) {
    for (size_t i = 0; i < line.size(); ++i) {
      const CompileState& job = *line[i];
      for (Share* share :
           {&tokens_.try_emplace(job.token, Share{i}).first->second,
            &programs_.try_emplace({job.token, job.program}, Share{i}).first->second}) {
        share->slots += job.phase != Phase::waiting;
        share->wanted += job.phase == Phase::running && job.waiters > 0;
      }
    }
  }

  const Share& token(const CompileState& job) const { return tokens_.at(job.token); }
  const Share& program(const CompileState& job) const {
    return programs_.at({job.token, job.program});
  }

 private:
  std::map<std::string_view, Share> tokens_;
  std::map<std::pair<std::string_view, std::string_view>, Share> programs_;
};

/// The first waiting compile of each program, the most deserving first.
std::vector<size_t> candidates(Line line, const Shares& shares) {
  std::map<std::tuple<uint64_t, size_t, uint64_t, size_t>, size_t> ranked;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i]->phase != Phase::waiting) continue;
    const Share& token = shares.token(*line[i]);
    const Share& program = shares.program(*line[i]);
    ranked.try_emplace({token.wanted, token.place, program.wanted, program.place}, i);
  }
  std::vector<size_t> indices;
  for (const auto& [rank, index] : ranked) indices.push_back(index);
  return indices;
}

bool gives_way(const CompileState& running, const CompileState& waiting, const Shares& shares) {
  if (running.token == waiting.token) {
    return running.waiters == 0 ||
           shares.program(running).wanted >= shares.program(waiting).wanted + unfair_lead;
  }
  const Share& token = shares.token(waiting);
  return token.slots < waiting.quota &&
         (running.waiters == 0 || shares.token(running).wanted >= token.wanted + unfair_lead);
}

}  // namespace

std::optional<CompileStep> next_compile_step(Line line, uint64_t slots) {
  const Shares shares(line);
  std::vector<size_t> running;
  uint64_t stopping = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i]->phase == Phase::running) running.push_back(i);
    stopping += line[i]->phase == Phase::stopping;
  }
  // The first to give way is unwanted, or else the youngest of those that hold most.
  std::ranges::sort(running, std::greater(), [&](size_t i) {
    const CompileState& job = *line[i];
    return std::tuple(job.waiters == 0, shares.token(job).wanted, shares.program(job).wanted,
                      job.start_number);
  });

  for (const size_t candidate : candidates(line, shares)) {
    const CompileState& job = *line[candidate];
    if (running.size() + stopping < slots && shares.token(job).slots < job.quota) {
      return CompileStep{CompileStep::Action::start, candidate};
    }
    // A slot that is about to be free may be all that is needed.
    if (stopping > 0) continue;
    for (const size_t other : running) {
      if (gives_way(*line[other], job, shares))
        return CompileStep{CompileStep::Action::stop, other};
    }
  }
  return std::nullopt;
}

}  // namespace ferry
