// WASI's files and folders, and their confinement to what was shared.
#include <gtest/gtest.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "common/base/descriptor.hpp"
#include "tests/support/tools.hpp"
#include "tests/vm/wasi/wasi_guest.hpp"

namespace ferry::test {
namespace {

namespace fs = std::filesystem;
namespace rights = wasi::rights;

constexpr uint32_t root = 3;
constexpr uint32_t follow = 1;
constexpr uint32_t create = 1, directory = 2, exclusive = 4, truncate = 8;

/// The guest has `shared`, which holds "note" and "sub/". Beside it lies "private".
class Files : public testing::Test {
 protected:
  static WasiOptions share(const fs::path& folder) {
    fs::create_directories(folder / "sub");
    write_file(folder / "note", "hello");
    write_file(folder / "../private", "private");
    WasiOptions options;
    options.folders = {{folder, "/data"}};
    return options;
  }

  uint32_t try_open(std::string_view path, uint32_t how = 0, wasi::Rights wanted = rights::all,
                    uint32_t flags = 0) {
    return guest("path_open", root, follow, path, how, wanted, rights::all, flags, out);
  }
  template <typename... Arguments>
  uint32_t open(std::string_view path, Arguments... arguments) {
    EXPECT_EQ(try_open(path, arguments...), success) << path;
    return guest.get();
  }

  const fs::path shared = scratch_path("shared");
  WasiGuest guest{share(shared)};
};

TEST_F(Files, TheFolderHasItsGuestName) {
  ASSERT_EQ(guest("fd_prestat_get", root, out), success);
  EXPECT_EQ(guest.get(out + 4), 5U);
  ASSERT_EQ(guest("fd_prestat_dir_name", root, out, 5), success);
  EXPECT_EQ(guest.program.string(out, 5), "/data");
  EXPECT_EQ(guest("fd_prestat_dir_name", root, out, 4), name_too_long);
  EXPECT_EQ(guest("fd_prestat_get", root + 1, out), bad_descriptor);
}

TEST_F(Files, AFolderCannotBeOpenedForWriting) {
  EXPECT_EQ(try_open("sub", directory, rights::read | rights::write), is_directory);
}

/// What a guest that looks up its own paths makes of `folders`.
struct PlainGuest {
  explicit PlainGuest(std::vector<SharedFolder> folders) : guest(options_of(std::move(folders))) {}
  WasiOptions options_of(std::vector<SharedFolder> folders) {
    WasiOptions options;
    options.folders = std::move(folders);
    options.hint = [this](const std::string& text) { hints += text; };
    return options;
  }

  std::string hints;
  WasiGuest guest;
};

// Go finds a relative path only beneath a name that starts with a slash.
TEST_F(Files, TheCurrentFolderIsTheRootToAPlainGuest) {
  PlainGuest plain({{shared, "."}, {shared / "sub", "/"}});
  EXPECT_EQ(plain.hints, "");
  ASSERT_EQ(plain.guest("fd_prestat_dir_name", root, out, 1), success);
  EXPECT_EQ(plain.guest.program.string(out, 1), "/");
  EXPECT_TRUE(plain.hints.starts_with("This module sees two folders as /")) << plain.hints;
}

TEST_F(Files, AReadOnlyFolderRefusesEveryChange) {
  constexpr uint32_t read_only_system = 69, set_to_now = 8;
  PlainGuest plain({{shared, "/data", true}});
  WasiGuest& reader = plain.guest;
  EXPECT_EQ(reader("path_open", root, follow, "note", 0, rights::write, 0, 0, out),
            read_only_system);
  EXPECT_EQ(reader("path_open", root, follow, "note", truncate, rights::read, 0, 0, out),
            read_only_system);
  EXPECT_EQ(reader("path_symlink", "note", root, "link"), read_only_system);
  EXPECT_EQ(reader("path_rename", root, "note", root, "moved"), read_only_system);
  EXPECT_EQ(reader("path_filestat_set_times", root, follow, "note", 0, 0, set_to_now),
            read_only_system);
  EXPECT_EQ(reader("fd_filestat_set_times", root, 0, 0, set_to_now), not_capable);
  ASSERT_EQ(reader("path_open", root, follow, "sub", directory, rights::all & ~rights::write,
                   rights::all, 0, out),
            success);
  EXPECT_EQ(reader("path_create_directory", reader.get(), "new"), read_only_system);
  ASSERT_EQ(reader("path_open", root, follow, "note", 0, rights::read, 0, 0, out), success);
  EXPECT_EQ(reader.read(reader.get()), "hello");
}

/// Calls a function of ferry.posix.v1 as a guest's C library does.
template <size_t count>
uint32_t request(WasiGuest& guest, std::string_view name, std::array<uint64_t, count> arguments) {
  return guest("fd_advise", wasi::request_descriptor, guest.put(name) | uint64_t{name.size()} << 32,
               guest.put_record(arguments) | uint64_t{sizeof arguments} << 32, 0);
}

TEST_F(Files, ARequestIsChecked) {
  EXPECT_EQ(request<1>(guest, "no_such_call", {0}), not_implemented);
  EXPECT_EQ(request<1>(guest, "pipe_open", {0}), invalid);
  EXPECT_EQ(request<2>(guest, "pipe_open", {0, UINT32_MAX}), fault);
}

TEST_F(Files, RecordLocksKeepTwoGuestsOfOneHostApart) {
  constexpr uint64_t whole_write_lock[4] = {1};
  const auto lock = [&](WasiGuest& locker) {
    EXPECT_EQ(locker("path_open", root, follow, "note", 0, rights::all, 0, 0, out), success);
    return request<3>(locker, "record_lock_set",
                      {locker.get(), locker.put_record(whole_write_lock), 0});
  };
  WasiGuest other(share(shared));
  ASSERT_EQ(lock(guest), success);
  EXPECT_EQ(lock(other), again);
  ASSERT_EQ(other("fd_close", other.get()), success);
  EXPECT_EQ(lock(other), again);
  ASSERT_EQ(guest("fd_close", open("note")), success);
  EXPECT_EQ(lock(other), success);
}

TEST_F(Files, ALockInAReadOnlyFolderDoesNotOpenTheFileForWriting) {
  constexpr uint64_t whole_read_lock[4] = {};
  const Descriptor events(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  ASSERT_GE(::inotify_add_watch(events.get(), (shared / "note").c_str(), IN_CLOSE_WRITE), 0);
  PlainGuest plain({{shared, "/data", true}});
  WasiGuest& reader = plain.guest;
  ASSERT_EQ(reader("path_open", root, follow, "note", 0, rights::read, 0, 0, out), success);
  const uint32_t fd = reader.get();
  EXPECT_EQ(request<3>(reader, "record_lock_set", {fd, reader.put_record(whole_read_lock), 0}),
            success);
  ASSERT_EQ(reader("fd_close", fd), success);
  char event[256];
  EXPECT_EQ(::read(events.get(), event, sizeof event), -1);
}

TEST_F(Files, AGuestsOwnBrokenPipeDoesNotEndTheHost) {
  const auto earlier = std::signal(SIGPIPE, SIG_DFL);
  ASSERT_EQ(request<2>(guest, "pipe_open", {0, out}), success);
  const uint32_t writer = guest.get(out + 4);
  ASSERT_EQ(guest("fd_close", guest.get()), success);
  EXPECT_EQ(guest.write(writer, "lost"), broken_pipe);
  std::signal(SIGPIPE, earlier);
}

TEST_F(Files, AreWrittenSoughtAndRead) {
  const uint32_t fd = open("sub/new", create);
  ASSERT_EQ(guest.write(fd, "0123456789"), success);
  ASSERT_EQ(guest("fd_seek", fd, int64_t{-4}, 2, out), success);
  EXPECT_EQ(guest.get<uint64_t>(), 6U);
  EXPECT_EQ(guest.read(fd), "6789");
  EXPECT_EQ(guest("fd_pwrite", fd, guest.buffer("ab"), 1, 1, out), success);
  EXPECT_EQ(guest("fd_pread", fd, guest.buffer(2 * out, 4), 1, 0, out), success);
  EXPECT_EQ(guest.program.string(2 * out, 4), "0ab3");
  EXPECT_EQ(guest("fd_tell", fd, out), success);
  EXPECT_EQ(guest.get<uint64_t>(), 10U);
  EXPECT_EQ(guest("fd_advise", fd, 0, 10, 1), success);
  EXPECT_EQ(guest("fd_sync", fd), success);
  EXPECT_EQ(guest("fd_datasync", fd), success);
  EXPECT_EQ(guest("fd_close", fd), success);
  EXPECT_EQ(guest("fd_close", fd), bad_descriptor);
  EXPECT_EQ(read_text(shared / "sub/new"), "0ab3456789");
}

TEST_F(Files, OpenObeysItsFlags) {
  EXPECT_EQ(try_open("missing"), no_entry);
  EXPECT_EQ(try_open("note", create | exclusive), exists);
  EXPECT_EQ(try_open("note", directory), not_directory);
  EXPECT_EQ(try_open("note/"), not_directory);
  EXPECT_EQ(try_open("sub"), is_directory);
  guest.write(open("note", 0, rights::all, wasi::fd_flags::append), "!");
  EXPECT_EQ(read_text(shared / "note"), "hello!");
  open("note", truncate);
  EXPECT_EQ(read_text(shared / "note"), "");
}

TEST_F(Files, AppendCanBeTurnedOn) {
  const uint32_t fd = open("note");
  ASSERT_EQ(guest("fd_fdstat_set_flags", fd, wasi::fd_flags::append), success);
  guest.write(fd, "!");
  EXPECT_EQ(read_text(shared / "note"), "hello!");
}

TEST_F(Files, RightsOnlyShrink) {
  const uint32_t fd = open("note", 0, rights::read | rights::seek);
  EXPECT_EQ(guest.write(fd, "x"), not_capable);
  EXPECT_EQ(guest("fd_fdstat_set_rights", fd, rights::all, 0), not_capable);
  EXPECT_EQ(guest("fd_fdstat_set_rights", fd, rights::read, 0), success);
  EXPECT_EQ(guest("fd_seek", fd, 1, 0, out), not_capable);
  ASSERT_EQ(guest("fd_fdstat_get", fd, out), success);
  EXPECT_EQ(guest.get<wasi::DescriptorStatus>().rights, rights::read);
  EXPECT_EQ(guest.read(fd), "hello");
}

TEST_F(Files, SizesAndTimesCanBeSet) {
  constexpr uint64_t time = 1'500'000'000'123'456'000;
  constexpr uint32_t set_accessed = 1, set_modified = 4;
  const uint32_t fd = open("note");
  EXPECT_EQ(guest("fd_allocate", fd, 0, 100), success);
  EXPECT_EQ(fs::file_size(shared / "note"), 100U);
  EXPECT_EQ(guest("fd_filestat_set_size", fd, 2), success);
  EXPECT_EQ(guest("fd_filestat_set_times", fd, 0, time, set_modified), success);
  EXPECT_EQ(guest("path_filestat_set_times", root, follow, "note", time + 1000, 0, set_accessed),
            success);
  ASSERT_EQ(guest("fd_filestat_get", fd, out), success);
  const auto status = guest.get<wasi::FileStatus>();
  EXPECT_EQ(status.type, wasi::FileType::regular_file);
  EXPECT_EQ(status.size, 2U);
  EXPECT_EQ(status.modified, time);
  EXPECT_EQ(status.accessed, time + 1000);
}

TEST_F(Files, AreLinkedRenamedAndRemoved) {
  EXPECT_EQ(guest("path_create_directory", root, "made/"), success);
  EXPECT_EQ(guest("path_link", root, 0, "note", root, "made/hard"), success);
  EXPECT_EQ(guest("path_symlink", "hard", root, "made/soft"), success);
  EXPECT_EQ(guest("path_rename", root, "made", root, "moved"), success);
  EXPECT_EQ(guest.read(open("moved/soft")), "hello");
  ASSERT_EQ(guest("path_readlink", root, "moved/soft", 2 * out, 100, out), success);
  EXPECT_EQ(guest.program.string(2 * out, guest.get()), "hard");
  ASSERT_EQ(guest("path_filestat_get", root, 0, "moved/soft", out), success);
  EXPECT_EQ(guest.get<wasi::FileStatus>().type, wasi::FileType::symbolic_link);
  EXPECT_EQ(guest("path_remove_directory", root, "moved"), not_empty);
  EXPECT_EQ(guest("path_unlink_file", root, "moved/soft"), success);
  EXPECT_EQ(guest("path_unlink_file", root, "moved/hard"), success);
  EXPECT_EQ(guest("path_remove_directory", root, "moved"), success);
  EXPECT_FALSE(fs::exists(shared / "moved"));
}

TEST_F(Files, RenumberingReplacesADescriptor) {
  const uint32_t fd = open("log", create);
  ASSERT_EQ(guest("fd_renumber", fd, 1), success);
  guest.write(1, "redirected");
  EXPECT_EQ(guest.write(fd, "x"), bad_descriptor);
  EXPECT_EQ(read_text(shared / "log"), "redirected");
}

TEST_F(Files, AFolderIsListedThroughASmallBuffer) {
  std::set<std::string> expected = {".", ".."};
  for (int i = 0; i < 50; ++i) {
    write_file(shared / "sub" / *expected.insert("file" + std::to_string(i)).first, "");
  }
  const uint32_t fd = open("sub", directory, rights::all & ~rights::write);
  std::set<std::string> listed;
  for (uint64_t cookie = 0;;) {
    ASSERT_EQ(guest("fd_readdir", fd, 2 * out, 40, cookie, out), success);
    if (guest.get() == 0) break;
    const auto entry = guest.get<wasi::DirectoryEntry>(2 * out);
    ASSERT_TRUE(
        listed.emplace(guest.program.string(2 * out + sizeof entry, entry.name_size)).second);
    cookie = entry.next_cookie;
  }
  EXPECT_EQ(listed, expected);
}

TEST_F(Files, PathsMayWanderInsideTheFolder) {
  fs::create_symlink("../note", shared / "sub/up");
  fs::create_symlink("sub", shared / "alias");
  for (const char* path : {"./note", "sub/../note", "sub//up", "alias/up", "alias/../note"}) {
    EXPECT_EQ(guest.read(open(path)), "hello") << path;
  }
}

TEST_F(Files, NoCallLeavesTheFolder) {
  const fs::path outside = shared.parent_path() / "private";
  fs::create_symlink("..", shared / "parent");
  fs::create_symlink(shared.parent_path(), shared / "absolute");
  for (const std::string& path :
       {std::string("../private"), std::string("sub/../../private"), std::string("parent/private"),
        std::string("absolute/private"), outside.native()}) {
    SCOPED_TRACE(path);
    EXPECT_EQ(try_open(path, create | truncate), not_capable);
    EXPECT_EQ(guest("path_filestat_get", root, 0, path, out), not_capable);
    EXPECT_EQ(guest("path_filestat_set_times", root, 0, path, 0, 0, 2), not_capable);
    EXPECT_EQ(guest("path_readlink", root, path, 2 * out, 100, out), not_capable);
    EXPECT_EQ(guest("path_unlink_file", root, path), not_capable);
    EXPECT_EQ(guest("path_create_directory", root, path + "2"), not_capable);
    EXPECT_EQ(guest("path_remove_directory", root, path), not_capable);
    EXPECT_EQ(guest("path_rename", root, path, root, "taken"), not_capable);
    EXPECT_EQ(guest("path_rename", root, "note", root, path), not_capable);
    EXPECT_EQ(guest("path_link", root, 0, path, root, "taken"), not_capable);
    EXPECT_EQ(guest("path_symlink", "note", root, path + "2"), not_capable);
  }
  EXPECT_EQ(read_text(outside), "private");
}

TEST_F(Files, ALinkThatLeadsOutIsNotFollowed) {
  ASSERT_EQ(guest("path_symlink", "../private", root, "link"), success);
  ASSERT_EQ(guest("path_symlink", "..", root, "parent"), success);
  EXPECT_EQ(try_open("link"), not_capable);
  EXPECT_EQ(guest("path_open", root, 0, "link", 0, rights::read, 0, 0, out), link_loop);
  EXPECT_EQ(guest("path_open", root, 0, "parent/", directory, rights::all, 0, 0, out), not_capable);
  EXPECT_EQ(guest("path_link", root, follow, "link", root, "taken"), not_capable);
  EXPECT_EQ(guest("path_symlink", shared.native(), root, "absolute"), not_permitted);
}

TEST_F(Files, AnOpenedFolderIsARootOfItsOwn) {
  const uint32_t sub = open("sub", directory, rights::all & ~rights::write);
  EXPECT_EQ(guest("path_filestat_get", sub, 0, "../note", out), not_capable);
}

TEST_F(Files, BadPathsAreRefused) {
  fs::create_symlink("loop", shared / "loop");
  EXPECT_EQ(try_open("loop"), link_loop);
  EXPECT_EQ(try_open(""), no_entry);
  EXPECT_EQ(try_open(std::string("note\0x", 6)), invalid);
  EXPECT_EQ(try_open(std::string(5000, 'a')), name_too_long);
  EXPECT_EQ(guest("path_unlink_file", root, UINT32_MAX - 1, 4), fault);
}

}  // namespace
}  // namespace ferry::test
