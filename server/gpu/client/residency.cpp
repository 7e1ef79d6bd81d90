#include "server/gpu/client/residency.hpp"

#include <algorithm>

#include "common/base/stopwatch.hpp"

namespace ferry::opencl {
namespace {

/// Code that looks at one result gets a little back, and code that reads on gets ever more.
constexpr uint32_t first_download_pages = 64;
constexpr uint32_t max_download_pages = 1 << 16;

}  // namespace

PageSet Residency::fetch(const PageSet& pages) {
  const PageSet wanted = (pages & PageSet({0, memory_.page_count()})) - null_pages_ - fetched_;
  for (const PageSpan run : wanted.runs()) {
    if (memory_.fetch(run)) fetched_.insert(run);
  }
  return pages & fetched_;
}

bool Residency::reclaim(const PageSet& pages, size_t except) {
  for (size_t processor = 0; processor < copies_.size(); ++processor) {
    for (PageSet wanted; processor != except && !(wanted = pages & borrowed(processor)).empty();) {
      if (!memory_.take_back(wanted.next(0))) return false;
    }
  }
  return true;
}

PageSet Residency::take_uploads(size_t processor, const PageSet& pages) {
  std::vector<uint64_t>& versions = copies_[processor].versions;
  versions.resize(memory_.page_count());
  PageSet stale;
  for (const PageSet here = pages - borrowed_; const PageSpan run : here.runs()) {
    for (uint32_t page = run.first; page < run.end; ++page) {
      const uint64_t version = memory_.version(page);
      if (std::exchange(versions[page], version) != version) stale.insert(page);
    }
  }
  return stale;
}

void Residency::spoil(size_t processor, const PageSet& pages) {
  std::vector<uint64_t>& versions = copies_[processor].versions;
  const PageSet known = pages & PageSet({0, static_cast<uint32_t>(versions.size())});
  for (const PageSpan run : known.runs()) {
    std::fill(versions.begin() + run.first, versions.begin() + run.end, 0);
  }
}

void Residency::borrow(size_t processor, const PageSet& pages) {
  const PageSet more = pages - borrowed_;
  borrowed_ |= more;
  copies_[processor].borrowed |= more;
  for (const PageSpan run : more.runs()) memory_.lend(run, *this);
  // A page that comes back has its old version.
  for (size_t other = 0; other < copies_.size(); ++other) {
    if (other != processor) spoil(other, more);
  }
  download_pages_ = first_download_pages;
}

std::optional<PageSpan> Residency::give_back(uint32_t page) {
  const auto copy =
      std::ranges::find_if(copies_, [&](const Copy& each) { return each.borrowed.contains(page); });
  lost_pages_ |= copy == copies_.end();
  if (copy == copies_.end()) return std::nullopt;
  const size_t processor = copy - copies_.begin();
  const std::vector<PageSpan> runs = copy->borrowed.runs();
  PageSpan run = *std::ranges::upper_bound(runs, page, {}, &PageSpan::end);
  if (processor != 0) {
    const uint32_t count = std::min(download_pages_, run.end - run.first);
    run.first = std::min(page, run.end - count);
    run.end = run.first + count;
    if (count == download_pages_) download_pages_ = std::min(4 * count, max_download_pages);
  }
  if (processor != 0 && !download(processor, run)) {
    lost_pages_ = true;
    return std::nullopt;
  }
  borrowed_ -= PageSet(run);
  copy->borrowed -= PageSet(run);
  return run;
}

bool Residency::download(size_t processor, PageSpan run) {
  const Stopwatch stopwatch;
  Request request;
  request.mutable_download()->set_processor(processor);
  wire::put_pages(PageSet(run), *request.mutable_download()->mutable_pages());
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
