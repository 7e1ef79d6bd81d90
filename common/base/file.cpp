#include "common/base/file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <optional>
#include <tuple>

#include "common/base/descriptor.hpp"
#include "common/base/error.hpp"

namespace ferry {
namespace {

static_assert(sizeof(off_t) == 8, "32-bit builds need _FILE_OFFSET_BITS=64");

void write_all(const Descriptor& file, std::string_view content, const std::string& name) {
  while (!content.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(file.get(), content.data(), content.size()));
    if (count < 0) fail_errno(name);
    content.remove_prefix(count);
  }
}

/// Where the regular file `path` is or will be, at the end of its links. Nothing for what renaming
/// cannot replace: a pipe, a device, a setting of the kernel, or a descriptor such as /dev/stdout.
std::optional<std::filesystem::path> stored_file(std::filesystem::path path) {
  for (int links = 0; links < MAXSYMLINKS; ++links) {
    const std::filesystem::path folder = path.parent_path();
    if (struct statfs system{};
        ::statfs((folder / ".").c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC) {
      break;
    }
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode)) return path;
    if (!S_ISLNK(status.st_mode)) break;
    path = folder / std::filesystem::read_symlink(path);
  }
  return std::nullopt;
}

/// A new file beside `target` that takes its place when it is complete, and is otherwise removed.
class Draft {
 public:
  /// Errors name the file as `name`.
  Draft(std::filesystem::path target, mode_t mode, std::string name)
      : target_(std::move(target)), name_(std::move(name)) {
    uint32_t suffix = 0;
    if (::getentropy(&suffix, sizeof suffix) != 0) fail_errno(name_);
    const std::string stem = target_.filename().native().substr(0, NAME_MAX - 9);
    path_ = target_.parent_path() / fmt::format("{}.{:08x}", stem, suffix);
    file_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file_) fail_errno(name_);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { ::unlink(path_.c_str()); }

  /// Only root may give a file away, and some file systems have no modes, so these may fail.
  void inherit(const struct stat& old) const {
    std::ignore = ::fchown(file_.get(), old.st_uid, old.st_gid);
    std::ignore = ::fchmod(file_.get(), old.st_mode & ACCESSPERMS);
  }

  /// With `flush`, the content is on the disk before the old file is gone.
  void commit(std::string_view content, bool flush) const {
    write_all(file_, content, name_);
    if ((flush && ::fsync(file_.get()) != 0) || ::rename(path_.c_str(), target_.c_str()) != 0) {
      fail_errno(name_);
    }
  }

 private:
  std::filesystem::path target_;
  std::string name_;
  std::filesystem::path path_;
  Descriptor file_;
};

}  // namespace

std::vector<uint8_t> read_file(const std::filesystem::path& path, size_t limit) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) fail_errno(path.native());

  // A pipe reports no size, so the size is only a first guess.
  std::vector<uint8_t> bytes;
  size_t used = 0;
  for (uint64_t known = status.st_size; known <= limit; known = used) {
    if (used == bytes.size()) bytes.resize(std::max<size_t>(known + 1, used * 2 + 4096));
    const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), &bytes[used], bytes.size() - used));
    if (count < 0) fail_errno(path.native());
    if (count == 0) {
      bytes.resize(used);
      return bytes;
    }
    used += count;
  }
  fail("{}: larger than the limit of {} bytes", path.native(), limit);
}

std::string read_text(const std::filesystem::path& path) {
  return std::string(as_text(read_file(path)));
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  const std::optional<std::filesystem::path> target = stored_file(path);
  // This also refuses a file that the user may not write to.
  const Descriptor old(::open(path.c_str(), O_WRONLY | O_CLOEXEC | (target ? 0 : O_TRUNC)));
  if (!old && (!target || errno != ENOENT)) fail_errno(path.native());
  if (!target) return write_all(old, content, path.native());

  Draft draft(*target, 0666, path);
  if (struct stat status{}; old && ::fstat(old.get(), &status) == 0) draft.inherit(status);
  draft.commit(content, /*flush=*/static_cast<bool>(old));
}

void replace_file(const std::filesystem::path& path, std::string_view content) {
  const std::optional<std::filesystem::path> target = stored_file(path);
  if (!target) fail("{}: not a regular file", path.native());
  Draft(*target, 0600, path).commit(content, /*flush=*/true);
}

TemporaryFolder::TemporaryFolder(const std::filesystem::path& parent) {
  std::string name = parent / "ferry-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) fail_errno(parent.native());
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace ferry
