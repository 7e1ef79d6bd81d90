#include "vm/offload/journal.hpp"

#include <malloc.h>

namespace ferry {
namespace {

static_assert(Memory::block_size == sync_page_size);

constexpr PageBytes zero_page{};
/// After a transaction that held more than this, freed memory goes back to the system. Less is
/// kept for the next, which would else pay a page fault for each page that it logs.
constexpr uint64_t trim_threshold = 8 << 20;

}  // namespace

Journal::Journal(const Module& module, uint64_t limit) : tracker_(module), limit_(limit) {}

Journal::~Journal() {
  if (memory_ != nullptr) memory_->set_observer(nullptr);
}

void Journal::attach(Memory& memory) {
  memory_ = &memory;
  memory.set_observer(this);
}

Journal::Ticket Journal::begin(ByteSpan dead) {
  rewatch();
  const std::lock_guard lock(mutex_);
  dead_ = dead;
  start_pages_ = memory_->pages();
  stopped_ = false;
  overflowed_ = false;
  pages_logged_ = 0;
  if (++last_ticket_ == 0) ++last_ticket_;
  return ticket_ = last_ticket_;
}

void Journal::roll_back() {
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [page, before] : undo_) {
      std::memcpy(bytes_of(page), snapshot(page), sync_page_size);
    }
    undo_.clear();
  }
  rewatch();
  if (memory_->pages() > start_pages_) memory_->shrink(start_pages_);
}

void Journal::end() {
  const std::lock_guard lock(mutex_);
  close();
}

bool Journal::apply(uint32_t memory_pages, std::span<const std::string> patches) {
  if (memory_pages > memory_->pages() && !memory_->grow(memory_pages - memory_->pages())) {
    return false;
  }
  const std::lock_guard lock(mutex_);
  for (const std::string& patch : patches) {
    PatchReader reader(patch, memory_->size());
    for (PatchRecord record; reader.next(record);) {
      record.write(memory_->data() + record.where.from);
      const PageSpan pages = record.where.pages();
      for (uint32_t page = pages.first; page < pages.end; ++page) {
        tracker_.note_agreed(record.within(page));
      }
    }
  }
  close();
  return true;
}

void Journal::keep_private(ByteSpan bytes) {
  const std::lock_guard lock(mutex_);
  tracker_.keep_private(bytes & ByteSpan{0, memory_->size()}, memory_->data());
}

bool Journal::settle_here() {
  const std::lock_guard lock(mutex_);
  if (stopped_) return false;
  close();
  return true;
}

void Journal::settle_here(Ticket ticket) {
  const std::lock_guard lock(mutex_);
  if (open(ticket) && !stopped_) close();
}

bool Journal::stop(Ticket ticket, Thread& thread) {
  const std::lock_guard lock(mutex_);
  if (!open(ticket)) return false;
  if (!std::exchange(stopped_, true)) thread.interrupt(Interrupt::race_lost);
  return true;
}

bool Journal::stage(Ticket ticket, size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (!open(ticket)) return true;
  held_ += bytes;
  return held_ <= limit_;
}

const uint8_t* Journal::snapshot(uint32_t page) const {
  const auto entry = undo_.find(page);
  if (entry == undo_.end()) return bytes_of(page);
  return entry->second ? entry->second->data() : zero_page.data();
}

void Journal::before_write(uint32_t page) {
  const std::lock_guard lock(mutex_);
  unwatched_.push_back(page);
  if (open() && !live_part(page, dead_).empty()) {
    if (tracker_.blank(page)) {
      undo_.try_emplace(page);
      return;
    }
    // A call that has lost must be rolled back whatever that takes, and it is about to stop.
    if (held_ + sync_page_size <= limit_ || stopped_) {
      auto before = std::make_unique_for_overwrite<PageBytes>();
      std::memcpy(before->data(), bytes_of(page), sync_page_size);
      undo_.try_emplace(page, std::move(before));
      held_ += sync_page_size;
      ++pages_logged_;
      return;
    }
    overflowed_ = true;
    close();
  }
  tracker_.note_coming_write(page, memory_->data());
}

void Journal::rewatch() {
  for (const uint32_t page : unwatched_) memory_->watch(page);
  unwatched_.clear();
}

void Journal::close() {
  for (const auto& [page, before] : undo_) tracker_.note_write(page, snapshot(page));
  if (!undo_.empty() || undo_.bucket_count() > 64) undo_ = decltype(undo_)();
  if (std::exchange(held_, 0) > trim_threshold) ::malloc_trim(0);
  stopped_ = false;
  ticket_ = 0;
}

}  // namespace ferry
