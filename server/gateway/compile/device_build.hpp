// Compiles a whole module for devices that have no compiler, one unit at a time.
#pragma once

#include <map>

#include "server/gateway/compile/program.hpp"

namespace ferry {

/// One token's module, for one kind of device. Its units go to the code cache. Thread-safe.
class DeviceBuild : public std::enable_shared_from_this<DeviceBuild> {
 public:
  struct Unit {
    std::vector<uint32_t> functions;
    /// Its file in the code cache, or else why the functions can never be compiled.
    std::string name;
    std::string refusal = {};
  };

  /// While one lives, each unit takes a turn in the queue as a call's code does. After the last
  /// has gone, the build goes on for as long as no other compile needs its slot.
  class Listener {
   public:
    /// `quota` is the token's, of compiles at once. Throws Error if the queue is full.
    Listener(std::shared_ptr<DeviceBuild> build, uint64_t quota);
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener();

    /// Readable when there may be news.
    int news() const { return news_->file(); }
    /// Keeps the build going, and gives the next unit if that is finished. Throws Error.
    std::optional<Unit> take();
    /// Set once all units have been taken: why there are not more, or empty.
    std::optional<std::string> ending() const;

   private:
    void request();

    const std::shared_ptr<DeviceBuild> build_;
    const uint64_t quota_;
    const std::shared_ptr<const Event> news_ = std::make_shared<Event>();
    std::optional<CompileQueue::Claim> claim_;
    size_t taken_ = 0;
  };

  DeviceBuild(std::shared_ptr<ServedProgram> program, const Target& target,
              std::shared_ptr<const CCompiler> compiler, Toolchain& toolchain, uint64_t disk_limit);

 private:
  CompileQueue::Claim submit(uint64_t quota);
  bool take_turn(const std::stop_token& stop);
  bool add_unit(const std::vector<uint32_t>& functions, const sandbox::SandboxedAnalysis& analysis);
  void compile(Unit& unit, const sandbox::SandboxedAnalysis& analysis);
  bool ended() const;

  const std::shared_ptr<ServedProgram> program_;
  const Target target_;
  const std::shared_ptr<const CCompiler> compiler_;
  Toolchain& toolchain_;
  const uint64_t disk_limit_;
  std::atomic<unsigned> listeners_ = 0;

  /// The queue runs one turn at a time, and only a turn touches these.
  std::optional<std::vector<std::vector<uint32_t>>> plan_;
  size_t next_ = 0;
  std::string first_problem_;

  mutable std::mutex mutex_;
  std::vector<Unit> finished_;
  std::optional<std::string> ending_;
};

/// The builds that are in progress, which a token's devices share. Thread-safe.
class DeviceBuilds {
 public:
  DeviceBuilds(Toolchain& toolchain, uint64_t disk_limit)
      : toolchain_(toolchain), disk_limit_(disk_limit) {}

  /// Throws Error if the server's compiler cannot make code for the target.
  std::shared_ptr<DeviceBuild> obtain(const std::shared_ptr<ServedProgram>& program,
                                      const Target& target);

 private:
  /// Of a portable target for a device.
  using Kind = std::pair<Target::Architecture, bool>;

  std::shared_ptr<const CCompiler> make_compiler(const Target& target) const;

  Toolchain& toolchain_;
  const uint64_t disk_limit_;
  std::mutex mutex_;
  std::map<Kind, std::shared_ptr<const CCompiler>> compilers_;
  std::map<std::tuple<std::string, std::string, Kind>, std::weak_ptr<DeviceBuild>> builds_;
};

}  // namespace ferry
