// What a WASI function works with.
#include "vm/wasi/call.hpp"

#include <algorithm>
#include <climits>

#include "common/base/text.hpp"
#include "vm/wasi/clock.hpp"

namespace ferry::wasi {

std::span<const uint8_t> Call::input(Address address, uint64_t size) const {
  const uint8_t* bytes = memory_.readable(address, size);
  require(bytes != nullptr, EFAULT);
  return {bytes, static_cast<size_t>(size)};
}

std::span<uint8_t> Call::output(Address address, uint64_t size) const {
  uint8_t* bytes = memory_.writable(address, size);
  require(bytes != nullptr, EFAULT);
  return {bytes, static_cast<size_t>(size)};
}

std::string Call::path(Address address, uint32_t size) const {
  require(size < PATH_MAX, ENAMETOOLONG);
  std::string text(as_text(input(address, size)));
  require(text.find('\0') == std::string::npos, EINVAL);
  return text;
}

ResolvedPath Call::resolve(uint32_t fd, Rights needed, Address address, uint32_t size,
                           LastComponent last) const {
  require(file(fd)->type == FileType::directory, ENOTDIR);
  return resolve_beneath(file(fd, needed)->descriptor.get(), path(address, size), last);
}

void Call::wait(std::vector<pollfd>& files, std::optional<uint64_t> nanoseconds) {
  // Without a descriptor to wake it, a thread looks for signals this often.
  constexpr uint64_t signal_tick = 10'000'000;
  SignalWatch* const watch = nanoseconds == 0 ? nullptr : SignalWatch::current;
  const int signal_file = watch != nullptr ? watch->begin_wait() : -1;
  const bool ticks = watch != nullptr && signal_file < 0;
  if (ticks) nanoseconds = std::min(nanoseconds.value_or(signal_tick), signal_tick);

  const timespec timeout = to_timespec(nanoseconds.value_or(0));
  files.push_back({state_.stop_event.get(), POLLIN, 0});
  if (signal_file >= 0) files.push_back({signal_file, POLLIN, 0});
  lock_.unlock();
  const int ready = ::ppoll(files.data(), files.size(), nanoseconds ? &timeout : nullptr, nullptr);
  const int error = errno;
  lock_.lock();
  const bool only_signal = signal_file >= 0 ? ready == 1 && files.back().revents != 0 : ready == 0;
  if (signal_file >= 0) files.pop_back();
  if (files.back().revents != 0) throw Failure{.trap = Trap::interrupted};
  files.pop_back();
  require(ready >= 0 || error == EINTR, error);
  require(watch == nullptr || !only_signal || !watch->claim(), EINTR);
}

}  // namespace ferry::wasi
