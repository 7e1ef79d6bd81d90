#include "vm/supply/compile_tools.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <sstream>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace ferry {
namespace {

namespace fs = std::filesystem;

constexpr const char* scratch_prefix = "ferry-compile-";

bool is_program(const fs::path& path) {
  std::error_code missing;
  return ::access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path, missing);
}

/// Empty if there is none. Nothing is taken from a relative folder, as the user did not ask for it.
fs::path search_path(const std::string& name) {
  const std::string variable = environment_value("PATH");
  std::istringstream folders(::getenv("PATH") != nullptr ? variable : "/usr/local/bin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (folder.starts_with('/') && is_program(fs::path(folder) / name)) {
      return fs::path(folder) / name;
    }
  }
  return {};
}

/// The bin folder of the installation that this code is from.
fs::path own_commands_folder() {
  Dl_info info{};
  link_map* object = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&own_commands_folder), &info, reinterpret_cast<void**>(&object),
            RTLD_DL_LINKMAP);
  const bool is_library = object != nullptr && object->l_name[0] != '\0';
  std::error_code missing;
  const fs::path folder =
      fs::canonical(is_library ? object->l_name : "/proc/self/exe", missing).parent_path();
  return is_library ? folder.parent_path() / "bin" : folder;
}

Descriptor lock_folder(const fs::path& folder) {
  Descriptor file(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return file && ::flock(file.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(file) : Descriptor();
}

void remove_abandoned_scratch(const fs::path& parent) {
  /// A folder that is younger may be about to be locked.
  constexpr time_t youngest_seconds = 10;
  std::error_code gone;
  for (const fs::path& folder : fs::directory_iterator(parent, gone)) {
    const std::string name = folder.filename();
    if (!name.starts_with(scratch_prefix) || !name.ends_with(".work")) continue;
    struct stat status{};
    if (::lstat(folder.c_str(), &status) == 0 && status.st_uid == ::geteuid() &&
        status.st_mtime + youngest_seconds < ::time(nullptr) && lock_folder(folder)) {
      fs::remove_all(folder, gone);
    }
  }
}

}  // namespace

bool explicit_bounds_asked() {
  const std::string value = environment_value("FERRY_BOUNDS");
  if (!value.empty() && value != "explicit") {
    fail("FERRY_BOUNDS is \"{}\"; set it to explicit, or not at all", printable(value));
  }
  return !value.empty();
}

fs::path find_c_compiler(Target::Architecture architecture) {
  if (const std::string named = environment_value("FERRY_CC"); !named.empty()) {
    fs::path path = named.find('/') == std::string::npos ? search_path(named) : fs::absolute(named);
    if (!is_program(path)) fail("FERRY_CC names {}, which is not a program", printable(named));
    return path;
  }
  const bool foreign = architecture != Target::this_architecture();
  for (const std::string name : {"gcc", "clang", "cc", "clang-19"}) {
    if (foreign && !name.starts_with("clang")) continue;
    if (fs::path path = search_path(name); !path.empty()) return path;
  }
  if (foreign) {
    fail("there is no clang on PATH; install clang and lld, or name a gcc for {} in FERRY_CC",
         name_of(architecture));
  }
  fail("there is no C compiler on PATH; install gcc, or name one in FERRY_CC");
}

fs::path find_ferry_compile() {
  const std::string name = "ferry-compile";
  if (fs::path own = own_commands_folder() / name; own.is_absolute() && is_program(own)) return own;
  if (fs::path path = search_path(name); !path.empty()) return path;
  fail("{} is neither beside Ferry nor on PATH; it is in the package ferry", name);
}

fs::path find_scratch_parent() {
  const std::string named = environment_value("TMPDIR");
  for (const fs::path folder : {named.c_str(), "/tmp", "/dev/shm"}) {
    if (::access((folder / ".").c_str(), W_OK | X_OK) == 0 && folder.is_absolute()) return folder;
  }
  fail("the C compiler has no folder to write to; name one in TMPDIR");
}

ScratchFolder::ScratchFolder(const fs::path& parent) {
  remove_abandoned_scratch(parent);
  uint64_t number = 0;
  if (::getentropy(&number, sizeof number) != 0) fail_errno("getentropy");
  path_ = parent / fmt::format("{}{:016x}.work", scratch_prefix, number);
  if (::mkdir(path_.c_str(), 0700) != 0) fail_errno(parent.native());
  lock_ = lock_folder(path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace ferry
