// What a function's calls would put on the wire, learned from calls that stay on the device. So a
// server that cannot gain costs no traffic to find that out.
#pragma once

#include <map>
#include <optional>

#include "common/base/clock.hpp"
#include "vm/offload/policy/decision.hpp"
#include "vm/offload/sync/journal.hpp"

namespace ferry {

/// The pages that a call is expected to need.
struct ExpectedPages {
  /// All that the profile names, and those of them that it says may be written.
  PageSet touched;
  PageSet written;
  /// Those that the mirror lacks, of these and of what earlier calls needed.
  PageSet lacking;
};

/// For the program's thread, while no transaction is open.
class TransferEstimate {
 public:
  /// Before each call that the server has not timed the like of. Now and then it watches which
  /// pages the call writes, and which the program rewrites until the next, and gives true.
  bool observe(Journal& journal, const ExpectedPages& pages, uint32_t kind,
               const Situation& situation);
  /// After a watched call that the device has finished.
  void finished(const Journal& journal, uint32_t kind);
  /// After one that it ran with an undo log.
  void raced(const Journal::Log& log);

  /// Fills in the situation's bytes and memory. Its forecast and upload are set.
  void describe(Situation& situation, const Journal& journal, const ExpectedPages& pages,
                uint32_t kind) const;

 private:
  std::optional<Journal::Epoch> watched_since_;
  Time next_watch_;
  uint32_t calls_watched_ = 0;

  /// The part of an upload that the program has rewritten by the next call.
  double recurring_share_ = 1;
  double upload_density_ = 1;
  double result_density_ = 1;
  /// By the last watched call of each kind.
  std::map<uint32_t, size_t> pages_written_;
  /// By the last call with an undo log.
  std::optional<size_t> pages_copied_;
};

}  // namespace ferry
