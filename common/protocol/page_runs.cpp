#include "common/protocol/page_runs.hpp"

#include <algorithm>
#include <iterator>

namespace ferry::opencl {

void PageRuns::add(PageSpan run) {
  if (run.first >= run.end) return;
  const auto first = std::ranges::lower_bound(runs_, run.first, {}, &PageSpan::end);
  const auto end = std::ranges::upper_bound(runs_, run.end, {}, &PageSpan::first);
  if (first == end) {
    runs_.insert(first, run);
    return;
  }
  *first = {std::min(run.first, first->first), std::max(run.end, std::prev(end)->end)};
  runs_.erase(first + 1, end);
}

uint64_t PageRuns::bytes() const {
  uint64_t total = 0;
  for (const PageSpan run : runs_) total += bytes_of(run);
  return total;
}

PageSpan PageRuns::longest_run() const {
  return empty() ? PageSpan{} : std::ranges::max(runs_, {}, bytes_of);
}

PageSpan PageRuns::run_around(uint32_t page) const {
  const auto run = std::ranges::upper_bound(runs_, page, {}, &PageSpan::end);
  return run != runs_.end() && run->first <= page ? *run : PageSpan{};
}

PageRuns PageRuns::widened(uint32_t margin) const {
  PageRuns wider;
  for (const PageSpan run : runs_) {
    wider.add({run.first - std::min(run.first, margin), run.end + margin});
  }
  return wider;
}

PageRuns PageRuns::bridged(uint32_t gap) const {
  PageRuns joined;
  for (const PageSpan run : runs_) {
    if (!joined.empty() && run.first - joined.runs_.back().end <= gap) {
      joined.runs_.back().end = run.end;
    } else {
      joined.runs_.push_back(run);
    }
  }
  return joined;
}

PageRuns PageRuns::operator|(const PageRuns& other) const {
  std::vector<PageSpan> all;
  std::ranges::merge(runs_, other.runs_, std::back_inserter(all), {}, &PageSpan::first,
                     &PageSpan::first);
  PageRuns either;
  for (const PageSpan run : all) either.add(run);
  return either;
}

PageRuns PageRuns::operator&(const PageRuns& other) const { return *this - (*this - other); }

PageRuns PageRuns::operator-(const PageRuns& other) const {
  PageRuns rest;
  for (PageSpan run : runs_) {
    for (auto hole = std::ranges::upper_bound(other.runs_, run.first, {}, &PageSpan::end);
         hole != other.runs_.end() && hole->first < run.end; ++hole) {
      rest.add({run.first, hole->first});
      run.first = hole->end;
    }
    rest.add(run);
  }
  return rest;
}

}  // namespace ferry::opencl
