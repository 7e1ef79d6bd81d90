#include "server/opencl/page_set.hpp"

#include <algorithm>
#include <iterator>

namespace ferry::opencl {

void PageSet::add(PageRun run) {
  if (run.first >= run.end) return;
  const auto first = std::ranges::lower_bound(runs_, run.first, {}, &PageRun::end);
  const auto end = std::ranges::upper_bound(runs_, run.end, {}, &PageRun::first);
  if (first == end) {
    runs_.insert(first, run);
    return;
  }
  *first = {std::min(run.first, first->first), std::max(run.end, std::prev(end)->end)};
  runs_.erase(first + 1, end);
}

uint64_t PageSet::bytes() const {
  uint64_t total = 0;
  for (const PageRun run : runs_) total += bytes_of(run);
  return total;
}

PageRun PageSet::longest_run() const {
  return empty() ? PageRun{} : std::ranges::max(runs_, {}, bytes_of);
}

PageRun PageSet::run_around(uint32_t page) const {
  const auto run = std::ranges::upper_bound(runs_, page, {}, &PageRun::end);
  return run != runs_.end() && run->first <= page ? *run : PageRun{};
}

PageSet PageSet::widened(uint32_t margin) const {
  PageSet wider;
  for (const PageRun run : runs_) {
    wider.add({run.first - std::min(run.first, margin), run.end + margin});
  }
  return wider;
}

PageSet PageSet::bridged(uint32_t gap) const {
  PageSet joined;
  for (const PageRun run : runs_) {
    if (!joined.empty() && run.first - joined.runs_.back().end <= gap) {
      joined.runs_.back().end = run.end;
    } else {
      joined.runs_.push_back(run);
    }
  }
  return joined;
}

PageSet PageSet::operator|(const PageSet& other) const {
  std::vector<PageRun> all;
  std::ranges::merge(runs_, other.runs_, std::back_inserter(all), {}, &PageRun::first,
                     &PageRun::first);
  PageSet either;
  for (const PageRun run : all) either.add(run);
  return either;
}

PageSet PageSet::operator&(const PageSet& other) const { return *this - (*this - other); }

PageSet PageSet::operator-(const PageSet& other) const {
  PageSet rest;
  for (PageRun run : runs_) {
    for (auto hole = std::ranges::upper_bound(other.runs_, run.first, {}, &PageRun::end);
         hole != other.runs_.end() && hole->first < run.end; ++hole) {
      rest.add({run.first, hole->first});
      run.first = hole->end;
    }
    rest.add(run);
  }
  return rest;
}

}  // namespace ferry::opencl
