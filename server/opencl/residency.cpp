#include "server/opencl/residency.hpp"

#include <algorithm>

namespace ferry::opencl {
namespace {

/// Code that looks at one result gets a little back, and code that reads on gets ever more.
constexpr uint32_t first_download_pages = 64;
constexpr uint32_t max_download_pages = 1 << 16;

}  // namespace

PageSet Residency::fetch(const PageSet& pages) {
  const PageSet wanted = (pages & PageSet({0, memory_.page_count()})) - fetched_;
  for (const PageRun run : wanted.runs()) {
    if (memory_.fetch(run)) fetched_.add(run);
  }
  return pages & fetched_;
}

PageSet Residency::take_uploads(const PageSet& pages) {
  versions_.resize(memory_.page_count());
  PageSet stale;
  for (const PageSet here = pages - borrowed_; const PageRun run : here.runs()) {
    for (uint32_t page = run.first; page < run.end; ++page) {
      const uint64_t version = memory_.version(page);
      if (std::exchange(versions_[page], version) != version) stale.add(page);
    }
  }
  return stale;
}

void Residency::spoil(const PageSet& pages) {
  for (const PageRun run : pages.runs()) {
    std::fill(versions_.begin() + run.first, versions_.begin() + run.end, 0);
  }
}

void Residency::borrow(const PageSet& pages) {
  const PageSet more = pages - borrowed_;
  borrowed_ = borrowed_ | more;
  for (const PageRun run : more.runs()) memory_.lend(run, *this);
  download_pages_ = first_download_pages;
}

std::optional<PageRun> Residency::give_back(uint32_t page) {
  const PageRun around = borrowed_.run_around(page);
  const uint32_t count = std::min(download_pages_, around.end - around.first);
  const uint32_t first = std::min(page, around.end - count);
  const PageRun run{first, first + count};
  Request request;
  encode(PageSet(run), *request.mutable_download());
  const std::optional<Reply> reply = link_.ask(request);
  if (count == 0 || !reply || !reply->problem().empty()) {
    lost_pages_ = true;
    return std::nullopt;
  }
  borrowed_ = borrowed_ - PageSet(run);
  bytes_downloaded_ += bytes_of(run);
  if (count == download_pages_) download_pages_ = std::min(4 * count, max_download_pages);
  return run;
}

void Residency::finish_call() {
  fetched_ = borrowed_ = {};
  bytes_downloaded_ = 0;
  lost_pages_ = false;
}

}  // namespace ferry::opencl
