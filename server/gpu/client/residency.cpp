#include "server/gpu/client/residency.hpp"

#include <algorithm>

#include "common/base/stopwatch.hpp"

namespace ferry::opencl {
namespace {

/// Code that looks at one result gets a little back, and code that reads on gets ever more.
constexpr uint32_t first_download_pages = 64;
constexpr uint32_t max_download_pages = 1 << 16;

}  // namespace

PageRuns Residency::fetch(const PageRuns& pages) {
  const PageRuns wanted = (pages & PageRuns({0, memory_.page_count()})) - null_pages_ - fetched_;
  for (const PageSpan run : wanted.runs()) {
    if (memory_.fetch(run)) fetched_.add(run);
  }
  return pages & fetched_;
}

bool Residency::reclaim(const PageRuns& pages, size_t except) {
  for (size_t device = 0; device < copies_.size(); ++device) {
    for (PageRuns wanted; device != except && !(wanted = pages & borrowed(device)).empty();) {
      if (!memory_.take_back(wanted.runs().front().first)) return false;
    }
  }
  return true;
}

PageRuns Residency::take_uploads(size_t device, const PageRuns& pages) {
  std::vector<uint64_t>& versions = copies_[device].versions;
  versions.resize(memory_.page_count());
  PageRuns stale;
  for (const PageRuns here = pages - borrowed_; const PageSpan run : here.runs()) {
    for (uint32_t page = run.first; page < run.end; ++page) {
      const uint64_t version = memory_.version(page);
      if (std::exchange(versions[page], version) != version) stale.add(page);
    }
  }
  return stale;
}

void Residency::spoil(size_t device, const PageRuns& pages) {
  std::vector<uint64_t>& versions = copies_[device].versions;
  const PageRuns known = pages & PageRuns({0, static_cast<uint32_t>(versions.size())});
  for (const PageSpan run : known.runs()) {
    std::fill(versions.begin() + run.first, versions.begin() + run.end, 0);
  }
}

void Residency::borrow(size_t device, const PageRuns& pages) {
  const PageRuns more = pages - borrowed_;
  borrowed_ = borrowed_ | more;
  copies_[device].borrowed = copies_[device].borrowed | more;
  for (const PageSpan run : more.runs()) memory_.lend(run, *this);
  // A page that comes back has its old version.
  for (size_t other = 0; other < copies_.size(); ++other) {
    if (other != device) spoil(other, more);
  }
  download_pages_ = first_download_pages;
}

std::optional<PageSpan> Residency::give_back(uint32_t page) {
  const auto copy =
      std::ranges::find_if(copies_, [&](const Copy& each) { return each.borrowed.contains(page); });
  const size_t device = copy - copies_.begin();
  PageSpan run = copy == copies_.end() ? PageSpan{} : copy->borrowed.run_around(page);
  if (device != 0) {
    const uint32_t count = std::min(download_pages_, run.end - run.first);
    run.first = std::min(page, run.end - count);
    run.end = run.first + count;
    if (count == download_pages_) download_pages_ = std::min(4 * count, max_download_pages);
  }
  if (copy == copies_.end() || (device != 0 && !download(device, run))) {
    lost_pages_ = true;
    return std::nullopt;
  }
  borrowed_ = borrowed_ - PageRuns(run);
  copy->borrowed = copy->borrowed - PageRuns(run);
  return run;
}

bool Residency::download(size_t device, PageSpan run) {
  const Stopwatch stopwatch;
  Request request;
  request.mutable_download()->set_device(device);
  encode(PageRuns(run), *request.mutable_download()->mutable_pages());
  const std::optional<Reply> reply = link_.ask(request);
  if (!reply || !reply->problem().empty()) return false;
  bytes_downloaded_ += bytes_of(run);
  download_seconds_ += stopwatch.seconds();
  return true;
}

void Residency::finish_call() {
  fetched_ = borrowed_ = {};
  for (Copy& copy : copies_) copy.borrowed = {};
  bytes_downloaded_ = 0;
  download_seconds_ = 0;
  lost_pages_ = false;
}

}  // namespace ferry::opencl
