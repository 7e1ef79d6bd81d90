#include "server/gpu/daemon/confinement.hpp"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include "common/base/descriptor.hpp"
#include "common/base/error.hpp"
#include "server/sandbox/filter.hpp"

namespace ferry::opencl {
namespace {

namespace fs = std::filesystem;

// These are newer than Debian 12's headers: truncation came with Landlock's third version, and the
// scopes with its sixth.
constexpr uint64_t truncate_file = 1 << 14;
constexpr uint64_t scope_sockets_and_signals = 0b11;
struct RulesetAttributes {
  uint64_t handled_files = 0;
  uint64_t handled_network = 0;
  uint64_t scoped = 0;
};

constexpr uint64_t run_file = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE;
constexpr uint64_t write_file = LANDLOCK_ACCESS_FS_WRITE_FILE | truncate_file;
constexpr uint64_t use_folder = run_file | LANDLOCK_ACCESS_FS_READ_DIR;
/// Without symbolic links, by which another process could be led to a secret.
constexpr uint64_t work_in_folder = use_folder | write_file | LANDLOCK_ACCESS_FS_MAKE_REG |
                                    LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |
                                    LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REFER;

class Ruleset {
 public:
  explicit Ruleset(long version)
      : handled_(truncate_file - 1 + (version >= 3 ? truncate_file : 0)) {
    const RulesetAttributes attributes{handled_, 0, version >= 6 ? scope_sockets_and_signals : 0};
    rules_ = Descriptor(static_cast<int>(
        ::syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0)));
    if (!rules_) fail_errno("Landlock");
  }

  /// A path that does not exist is passed over.
  void allow(const fs::path& path, uint64_t rights) {
    const Descriptor place(::open(path.c_str(), O_PATH | O_CLOEXEC));
    struct stat file{};
    if (!place || ::fstat(place.get(), &file) != 0) return;
    if (!S_ISDIR(file.st_mode)) rights &= run_file | write_file;
    const landlock_path_beneath_attr rule{rights & handled_, place.get()};
    // A file of the kernel's own, such as a mounted namespace, takes no rule.
    if (::syscall(SYS_landlock_add_rule, rules_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0 &&
        errno != EBADFD) {
      fail_errno("Landlock: " + path.native());
    }
  }

  /// Landlock can only allow, so the folders above a hole are allowed entry by entry. All the paths
  /// are canonical.
  void allow_around(const fs::path& path, uint64_t rights, const std::vector<fs::path>& holes) {
    const auto is_inside = [&](const fs::path& hole) {
      return std::ranges::mismatch(path, hole).in1 == path.end();
    };
    if (std::ranges::none_of(holes, is_inside)) return allow(path, rights);
    if (std::ranges::count(holes, path) != 0) return;
    std::error_code closed;
    for (const fs::directory_entry& entry : fs::directory_iterator(path, closed)) {
      if (!entry.is_symlink(closed)) allow_around(entry, rights, holes);
    }
  }

  void enforce() {
    if (::syscall(SYS_landlock_restrict_self, rules_.get(), 0) != 0) fail_errno("Landlock");
  }

 private:
  uint64_t handled_;
  Descriptor rules_;
};

/// The secrets, and the disks that they are on, which root can read even without capabilities.
std::vector<fs::path> holes_for(const std::vector<fs::path>& secrets) {
  std::vector<fs::path> holes;
  for (const fs::path& secret : secrets) {
    const fs::path hole = fs::weakly_canonical(fs::absolute(secret));
    holes.push_back(hole.has_filename() ? hole : hole.parent_path());
  }
  std::error_code closed;
  for (const fs::directory_entry& entry : fs::directory_iterator("/dev", closed)) {
    if (entry.is_block_file(closed)) holes.push_back(entry);
  }
  return holes;
}

}  // namespace

bool confine_files(const FileRules& rules) {
  // The first version lets no file move between folders, which PoCL does in its cache.
  const long version =
      ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (version < 2) return false;

  const std::vector<fs::path> holes = holes_for(rules.secrets);
  Ruleset ruleset(version);
  ruleset.allow_around("/", use_folder, holes);
  ruleset.allow("/dev", LANDLOCK_ACCESS_FS_READ_DIR);
  ruleset.allow_around("/dev", write_file, holes);
  ruleset.allow_around("/dev/shm", work_in_folder, holes);
  // NVIDIA's driver names its threads there. The kernel would forget the rule along with the
  // folder, unless that stays open.
  static const Descriptor own_folder(::open("/proc/self", O_PATH | O_CLOEXEC));
  ruleset.allow("/proc/self", write_file);
  for (const fs::path& path : rules.writable) ruleset.allow(path, work_in_folder);
  for (const fs::path& path : rules.programs) ruleset.allow(path, run_file);
  ruleset.enforce();
  return true;
}

void confine_calls() {
  constexpr uint32_t deny = SCMP_ACT_ERRNO(EPERM);
  sandbox::Filter filter(SCMP_ACT_ALLOW);
  // NVIDIA's driver listens on a local socket, and looks for daemons that it can do without.
  filter.add(deny, "socket", {{0, SCMP_CMP_NE, AF_UNIX, 0}});
  filter.add(SCMP_ACT_ERRNO(ENOENT), {"connect"});
  filter.add(deny, {"ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd",
                    "io_uring_setup", "keyctl", "add_key", "request_key", "unshare", "setns", "bpf",
                    "perf_event_open", "userfaultfd"});
  // Landlock does not cover these.
  filter.add(deny, {"chmod", "fchmod", "fchmodat", "fchmodat2", "chown", "fchown", "lchown",
                    "fchownat", "truncate", "setxattr", "lsetxattr", "fsetxattr", "removexattr",
                    "lremovexattr", "fremovexattr"});
  filter.load();
}

}  // namespace ferry::opencl
