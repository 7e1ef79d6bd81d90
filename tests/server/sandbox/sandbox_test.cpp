// A child is confined, and tries things on files and processes that the test made.
#include "server/sandbox/sandbox.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "common/base/error.hpp"
#include "tests/support/tools.hpp"

namespace ferry::sandbox {
namespace {

/// Gives what a child process returns.
std::string in_child(const std::function<std::string()>& work) {
  const Descriptor file(::memfd_create("answer", 0));
  if (const pid_t child = ::fork(); child != 0) {
    int status = 0;
    ::waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    return read_text(fmt::format("/proc/self/fd/{}", file.get()));
  }
  std::string answer;
  try {
    answer = work();
  } catch (const std::exception& error) {
    answer = error.what();
  }
  ::_exit(::write(file.get(), answer.data(), answer.size()) < 0 ? 1 : 0);
}

/// The names of the attempts that succeeded.
std::string successes(std::initializer_list<std::pair<const char*, long>> attempts) {
  std::string names;
  for (const auto& [name, outcome] : attempts) {
    if (outcome >= 0) names += fmt::format("{} ", name);
  }
  return names;
}

TEST(WorkerSandbox, DeniesFilesSocketsAndProcesses) {
  const auto secret = test::scratch_file("secret", "text");
  const auto attempts = [&](int held) {
    struct stat status{};
    int pair[2];
    return successes({{"open", ::open(secret.c_str(), O_RDONLY)},
                      {"stat", ::stat(secret.c_str(), &status)},
                      {"fstatat", ::fstatat(held, secret.c_str(), &status, AT_EMPTY_PATH)},
                      {"access", ::access(secret.c_str(), F_OK)},
                      {"truncate", ::ftruncate(held, 1)},
                      {"socket", ::socket(AF_INET, SOCK_STREAM, 0)},
                      {"datagrams", ::socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair)},
                      {"signal", ::kill(::getppid(), 0)},
                      {"fork",
                       [] {
                         const pid_t child = ::fork();
                         if (child == 0) ::_exit(0);
                         return child;
                       }()},
                      {"fstat", ::fstat(held, &status)},
                      {"stream", ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)}});
  };
  const Descriptor held(::memfd_create("held", 0));
  EXPECT_EQ(in_child([&] { return attempts(held.get()); }),
            "open stat fstatat access truncate socket datagrams signal fork fstat stream ");
  EXPECT_EQ(in_child([&] {
              confine_worker();
              return attempts(held.get());
            }),
            "stream ");
}

TEST(WorkerSandbox, HoldsForThreadsOldAndNew) {
  EXPECT_EQ(in_child([] {
              std::atomic<bool> confined = false;
              std::atomic<int> denied = 0;
              const auto attempt = [&] {
                while (!confined) std::this_thread::yield();
                if (::socket(AF_UNIX, SOCK_STREAM, 0) < 0 && errno == EPERM) ++denied;
              };
              std::thread old(attempt);
              confine_worker();
              confined = true;
              std::thread(attempt).join();
              old.join();
              return std::to_string(denied);
            }),
            "2");
}

TEST(Privileges, AreGoneWithTheEnvironment) {
  const std::string status = in_child([] {
    const Descriptor own(::open("/proc/self/status", O_RDONLY));
    drop_privileges();
    std::string text(8192, '\0');
    text.resize(::read(own.get(), text.data(), text.size()));
    if (::prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1) text += "no new privileges, ";
    return text + (std::getenv("PATH") == nullptr ? "no environment" : "");
  });
  for (const char* part : {"CapPrm:\t0000000000000000", "no new privileges", "no environment"}) {
    EXPECT_NE(status.find(part), std::string::npos) << part << " is not in\n" << status;
  }
}

TEST(CompilerSandbox, KeepsToItsFolderAndHasNoSockets) {
  const TemporaryFolder work;
  const auto secret = test::scratch_file("secret", "text");
  const std::string allowed = in_child([&]() -> std::string {
    drop_capabilities();
    if (!confine_compiler_files(work.path(), "/bin/sh")) return "no Landlock";
    confine_compiler_calls();
    return successes({{"read", ::open(secret.c_str(), O_RDONLY)},
                      {"write", ::open(secret.c_str(), O_WRONLY)},
                      {"truncate", ::truncate(secret.c_str(), 0)},
                      {"chmod", ::chmod(secret.c_str(), 0666)},
                      {"rename", ::rename(secret.c_str(), (work / "moved").c_str())},
                      {"link", ::link(secret.c_str(), (work / "hard").c_str())},
                      {"symlink", ::symlink(secret.c_str(), (work / "soft").c_str())},
                      {"socket", ::socket(AF_UNIX, SOCK_STREAM, 0)},
                      {"signal", ::kill(::getppid(), 0)},
                      {"program", ::open("/bin/sh", O_RDONLY)},
                      {"output", ::open((work / "output").c_str(), O_WRONLY | O_CREAT, 0600)}});
  });
  if (allowed == "no Landlock") GTEST_SKIP() << "this kernel lacks Landlock";
  EXPECT_EQ(allowed, "program output ");
}

}  // namespace
}  // namespace ferry::sandbox
