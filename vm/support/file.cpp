#include "vm/support/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "vm/support/descriptor.hpp"
#include "vm/support/error.hpp"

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
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) fail_errno(path.native());
  write_all(file, content, path.native());
}

void replace_file(const std::filesystem::path& path, std::string_view content) {
  // Renaming would put a file in the place of a link, or of a device such as /dev/null.
  std::error_code missing;
  std::filesystem::path target = std::filesystem::canonical(path, missing);
  if (missing) {
    target = path;
  } else if (!std::filesystem::is_regular_file(target, missing)) {
    fail("{}: not a regular file", path.native());
  }
  std::string draft = target.native() + ".XXXXXX";
  const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  if (!file) fail_errno(path.native());
  try {
    write_all(file, content, path.native());
    if (::fsync(file.get()) != 0 || ::rename(draft.c_str(), target.c_str()) != 0) {
      fail_errno(path.native());
    }
  } catch (const Error&) {
    ::unlink(draft.c_str());
    throw;
  }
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
