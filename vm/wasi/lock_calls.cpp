// The calls of ferry.posix.v1 that lock files. They wait by trying again, so that they can be
// stopped.
#include <fcntl.h>
#include <sys/file.h>

#include "vm/wasi/binding.hpp"

namespace ferry::wasi {
namespace {

/// The guest's struct flock. Its types and origins have Linux's numbers.
struct RecordLock {
  int16_t type;
  int16_t whence;
  uint32_t padding = 0;
  int64_t start;
  int64_t size;
  int32_t process;
  uint32_t more_padding = 0;
};
static_assert(F_RDLCK == 0 && F_WRLCK == 1 && F_UNLCK == 2);
static_assert(LOCK_SH == 1 && LOCK_EX == 2 && LOCK_NB == 4 && LOCK_UN == 8);

/// `attempt` is a system call that fails when another holds the lock.
template <typename Attempt>
void until_locked(Call& call, bool may_wait, Attempt attempt) {
  constexpr uint64_t retry_nanoseconds = 5'000'000;
  for (std::vector<pollfd> nothing; attempt() != 0; call.wait(nothing, retry_nanoseconds)) {
    require(may_wait && (errno == EAGAIN || errno == EACCES), errno);
  }
}

struct flock load_lock(Call& call, const OpenFile& file, Address address) {
  const auto wanted = call.load<RecordLock>(address);
  struct flock lock = {};
  lock.l_type = wanted.type;
  lock.l_whence = wanted.whence;
  lock.l_start = wanted.start;
  lock.l_len = wanted.size;
  // The description that holds the locks has a position of its own.
  if (lock.l_whence == SEEK_CUR) {
    const off_t position = checked(::lseek(file.descriptor.get(), 0, SEEK_CUR));
    require(!__builtin_add_overflow(wanted.start, position, &lock.l_start), EOVERFLOW);
    lock.l_whence = SEEK_SET;
  }
  return lock;
}

int lock_holder(Call& call, const OpenFile& file) {
  return call.state().files.locks.holder_for(file.descriptor.get(), file.is_in_read_only_folder);
}

void record_lock_set(Call& call, uint32_t fd, Address address, uint32_t may_wait) {
  const auto file = call.file(fd);
  struct flock lock = load_lock(call, *file, address);
  if (lock.l_type == F_RDLCK)
    require(file->rights & (rights::read | rights::read_directory), EBADF);
  if (lock.l_type == F_WRLCK) require(file->rights & rights::write, EBADF);
  until_locked(call, may_wait != 0, [&] {
    require(call.file(fd) == file, EBADF);
    return ::fcntl(lock_holder(call, *file), F_OFD_SETLK, &lock);
  });
}

void record_lock_get(Call& call, uint32_t fd, Address address) {
  const auto file = call.file(fd);
  struct flock lock = load_lock(call, *file, address);
  checked(::fcntl(lock_holder(call, *file), F_OFD_GETLK, &lock));
  if (lock.l_type == F_UNLCK) return call.store(address, lock.l_type);
  call.store(address, RecordLock{.type = lock.l_type,
                                 .whence = lock.l_whence,
                                 .start = lock.l_start,
                                 .size = lock.l_len,
                                 .process = lock.l_pid});
}

void file_lock(Call& call, uint32_t fd, int32_t operation) {
  const auto file = call.file(fd);
  require(operation >= 0 && operation < 2 * LOCK_UN, EINVAL);
  until_locked(call, !(operation & LOCK_NB),
               [&] { return ::flock(file->descriptor.get(), operation | LOCK_NB); });
}

}  // namespace

std::span<const Binding> lock_calls() {
  static constexpr Binding calls[] = {FERRY_WASI_BINDING(record_lock_set),
                                      FERRY_WASI_BINDING(record_lock_get),
                                      FERRY_WASI_BINDING(file_lock)};
  return calls;
}

}  // namespace ferry::wasi
