#include "vm/offload/sync/transfer_estimate.hpp"

#include "vm/offload/policy/history.hpp"
#include "vm/offload/sync/page_sample.hpp"

namespace ferry {
namespace {

/// Watching costs a first write to each page, a pass over all pages, and two samples.
constexpr double seconds_per_watched_page = 0.3e-6;
constexpr double seconds_per_page = 2e-9;
constexpr double sampling_seconds = 50e-6;
/// It may take this part of the program's time.
constexpr double watching_share = 0.005;

}  // namespace

bool TransferEstimate::observe(Journal& journal, const ExpectedPages& pages, uint32_t kind,
                               const Situation& situation) {
  const size_t lacking = pages.lacking.count();
  if (const auto since = std::exchange(watched_since_, std::nullopt)) {
    PageSet rewritten = journal.written_since(*since);
    rewritten &= pages.lacking;
    recurring_share_ =
        static_cast<double>(rewritten.count()) / static_cast<double>(std::max<size_t>(lacking, 1));
  }
  const bool unseen =
      situation.forecast.basis != Forecast::Basis::none && !pages_written_.contains(kind);
  if (!unseen && Clock::now() < next_watch_) return false;
  watched_since_ = journal.watch_anew();

  const auto lock = journal.lock();
  PageSample sample(lacking);
  for (const uint32_t page : pages.lacking.members()) {
    if (sample.takes_next()) sample.add(journal.snapshot(page), nullptr);
  }
  upload_density_ = sample.density(situation.may_compress());
  return true;
}

void TransferEstimate::finished(const Journal& journal, uint32_t kind) {
  // A function can reach itself through a pointer.
  if (!watched_since_) return;
  if (pages_written_.size() >= History::max_kinds) pages_written_.clear();
  const size_t written = pages_written_[kind] = journal.written_since(*watched_since_).count();
  const double cost = sampling_seconds + static_cast<double>(written) * seconds_per_watched_page +
                      static_cast<double>(journal.pages_in_use()) * seconds_per_page;
  // The first call often sets things up, so the second is watched too.
  if (++calls_watched_ > 1) next_watch_ = Clock::now() + from_seconds(cost / watching_share);
}

void TransferEstimate::raced(const Journal::Log& log) {
  pages_copied_ = log.pages_copied;
  result_density_ = log.density.value_or(result_density_);
}

void TransferEstimate::describe(Situation& situation, const Journal& journal,
                                const ExpectedPages& pages, uint32_t kind) const {
  situation.upload_bytes *= upload_density_;
  size_t copied = pages_copied_.value_or(0);
  if (situation.forecast.server_guessed) {
    situation.recurring_bytes = situation.upload_bytes * recurring_share_;
    const auto seen = pages_written_.find(kind);
    situation.result_observed = seen != pages_written_.end();
    const size_t written = situation.result_observed ? seen->second : pages.written.count();
    situation.result_bytes = static_cast<double>(written) * sync_page_size * result_density_;
    if (!pages_copied_) {
      // A page that was never written needs no copy.
      PageSet in_use = pages.written;
      in_use &= pages.lacking;
      copied = std::min(written, in_use.count());
    }
  }
  situation.undo_bytes = static_cast<double>(copied) * sync_page_size;
  situation.memory_in_use = static_cast<double>(journal.pages_in_use()) * sync_page_size;
}

}  // namespace ferry
