#include "server/gpu/daemon/accelerator_memory.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace ferry::opencl {
namespace {

constexpr size_t max_tables = 8;
constexpr size_t smallest_buffer = 64 << 10;

}  // namespace

bool GrowingBuffer::reserve(const cl::CommandQueue& queue, size_t size) {
  if (size_ != 0 && size <= size_) return false;
  const size_t most = queue.getInfo<CL_QUEUE_DEVICE>().getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
  if (size > most)
    fail("it needs a buffer of {} MiB, and the device allows {}", size >> 20, most >> 20);
  const size_t roomy = std::min(std::max(size + size / 4, smallest_buffer), most);
  buffer_ = cl::Buffer(queue.getInfo<CL_QUEUE_CONTEXT>(), CL_MEM_READ_WRITE, roomy);
  size_ = roomy;
  return true;
}

AcceleratorMemory::AcceleratorMemory(const Accelerator& accelerator)
    : queue_(accelerator.context(), accelerator.handle(), CL_QUEUE_PROFILING_ENABLE) {}

size_t AcceleratorMemory::footprint() const {
  return memory_.size() + saved_.size() + scratch_.size();
}

void AcceleratorMemory::resize(uint32_t page_count) {
  if (page_count == page_count_) return;
  GrowingBuffer memory = memory_;
  if (memory.reserve(queue_, page_address(page_count))) {
    for (const PageSpan run : uploaded_.runs()) {
      const size_t start = page_address(run.first);
      queue_.enqueueCopyBuffer(memory_.get(), memory.get(), start, start, bytes_of(run));
    }
  }
  memory_ = memory;
  page_count_ = page_count;
  uploaded_ &= PageSet({0, page_count});
  tables_.clear();
  report_.reserve(queue_, table_bytes());
  queue_.enqueueFillBuffer(report_.get(), cl_uint{0}, 0, table_bytes());
}

void AcceleratorMemory::require_uploaded(const PageSet& pages) const {
  if (!(pages - uploaded_).empty()) fail("the worker named pages that it has not uploaded");
}

void AcceleratorMemory::upload(const PageSet& pages, const uint8_t* host) {
  if (!(pages - PageSet({0, page_count_})).empty()) fail("the worker named pages past its memory");
  for (const PageSpan run : pages.runs()) {
    const size_t start = page_address(run.first);
    queue_.enqueueWriteBuffer(memory_.get(), CL_FALSE, start, bytes_of(run), host + start);
  }
  uploaded_ = uploaded_ | pages;
}

void AcceleratorMemory::download(const PageSet& pages, uint8_t* host) {
  require_uploaded(pages);
  for (const PageSpan run : pages.runs()) {
    const size_t start = page_address(run.first);
    queue_.enqueueReadBuffer(memory_.get(), CL_FALSE, start, bytes_of(run), host + start);
  }
  queue_.finish();
}

const cl::Buffer& AcceleratorMemory::allow(const PageSet& readable, const PageSet& writable) {
  require_uploaded(readable | writable);
  auto table = std::ranges::find_if(tables_, [&](const Table& candidate) {
    return candidate.readable == readable && candidate.writable == writable;
  });
  if (table == tables_.end()) {
    std::vector<cl_uint2> ends(page_count_ + 1);
    for (const int write : {0, 1}) {
      for (const PageSpan run : (write ? writable : readable).runs()) {
        for (uint32_t page = run.first; page < run.end; ++page) ends[page].s[write] = run.end;
      }
    }
    GrowingBuffer buffer;
    if (tables_.size() == max_tables) {
      buffer = tables_.back().buffer;
      tables_.pop_back();
    }
    buffer.reserve(queue_, table_bytes());
    queue_.enqueueWriteBuffer(buffer.get(), CL_TRUE, 0, table_bytes(), ends.data());
    table = tables_.insert(tables_.end(), {readable, writable, buffer});
  }
  std::rotate(tables_.begin(), table, table + 1);
  return tables_.front().buffer.get();
}

void AcceleratorMemory::save(const PageSet& pages) {
  if (pages.empty()) return;
  require_uploaded(pages);
  saved_.reserve(queue_, pages.bytes());
  for (size_t place = 0; const PageSpan run : pages.runs()) {
    queue_.enqueueCopyBuffer(memory_.get(), saved_.get(), page_address(run.first), place,
                             bytes_of(run));
    place += bytes_of(run);
  }
}

void AcceleratorMemory::restore(const PageSet& pages) {
  for (size_t place = 0; const PageSpan run : pages.runs()) {
    queue_.enqueueCopyBuffer(saved_.get(), memory_.get(), place, page_address(run.first),
                             bytes_of(run));
    place += bytes_of(run);
  }
}

void AcceleratorMemory::download_both(const PageSet& pages, std::vector<uint64_t>& then,
                                      std::vector<uint64_t>& now) {
  then.resize(pages.bytes() / sizeof(uint64_t));
  now.resize(then.size());
  if (pages.empty()) return;
  for (uint64_t* place = now.data(); const PageSpan run : pages.runs()) {
    queue_.enqueueReadBuffer(memory_.get(), CL_FALSE, page_address(run.first), bytes_of(run),
                             place);
    place += bytes_of(run) / sizeof(uint64_t);
  }
  queue_.enqueueReadBuffer(saved_.get(), CL_TRUE, 0, pages.bytes(), then.data());
}

const cl::Buffer& AcceleratorMemory::scratch(size_t size) {
  scratch_.reserve(queue_, size);
  return scratch_.get();
}

KernelReport AcceleratorMemory::take_report() {
  KernelReport report;
  queue_.enqueueReadBuffer(report_.get(), CL_TRUE, 0, sizeof report.stop, &report.stop);
  if (report.stop == 0) return report;
  std::vector<cl_uint2> ends(page_count_ + 1);
  queue_.enqueueReadBuffer(report_.get(), CL_TRUE, 0, table_bytes(), ends.data());
  queue_.enqueueFillBuffer(report_.get(), cl_uint{0}, 0, table_bytes());
  for (uint32_t page = 0; page < page_count_; ++page) {
    report.wants_to_read.insert({page, std::min(ends[page + 1].s[0], max_sync_pages)});
    report.wants_to_write.insert({page, std::min(ends[page + 1].s[1], max_sync_pages)});
  }
  return report;
}

}  // namespace ferry::opencl
