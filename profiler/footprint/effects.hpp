// Which functions might reach the host, which always do, and so which can be offloaded.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/protocol/profile/profile.hpp"
#include "profiler/program/library.hpp"
#include "profiler/program/program.hpp"

namespace ferry::profiler {

class Effects {
 public:
  Effects(const Program& program);

  /// Fills in `offloadable`, `reason`, `candidate`, `recursive` and `host_chain`.
  void describe(FunctionProfile& function) const;

  LibraryRole role(uint32_t function) const { return summaries_[function].role; }
  /// Whether the C library calls it through a stream, which is all that its address is taken for.
  bool is_stream_method(uint32_t function) const { return stream_methods_.contains(function); }
  bool returns(uint32_t function) const { return summaries_[function].returns; }
  /// Whether no call of it ends without the host. Streams count as the host.
  bool always_reaches_host(uint32_t function) const;

 private:
  /// A call that needs the host.
  struct HostCall {
    uint32_t callee = CallGraph::none;
    LibraryRole stream = LibraryRole::none;  ///< Set if that is because it is given a stream.
  };
  /// "Alone" is without having called the host.
  struct Summary {
    LibraryRole role = LibraryRole::none;
    bool returns = false;
    bool returns_alone = false;
    bool works_alone = false;  ///< It can go round a loop, or recurse, alone.
    bool entry = false;
    bool outside_streams = false;  ///< Something other than the stream functions may call it.
    HostCall host_call;            ///< The one that best explains why it cannot go on alone.
  };
  class PathFollower;

  bool might_reach_host(uint32_t vertex) const { return to_host_[vertex] != CallGraph::none; }
  bool is_stream_function(uint32_t vertex) const;
  void summarise(const std::vector<uint32_t>& component);
  bool update(uint32_t vertex);
  void find_entries();
  void find_code_outside_streams();
  std::vector<std::string> host_chain(uint32_t function, bool always) const;
  std::vector<std::string> chain_names(const std::vector<uint32_t>& path) const;
  std::string obstacle(uint32_t function) const;

  const Program& program_;
  const CallGraph& calls_;
  std::unordered_map<uint32_t, LibraryRole> streams_;
  std::unordered_map<uint32_t, LibraryRole> stream_methods_;
  std::vector<Summary> summaries_;
  /// Each as CallGraph::paths_to gives it.
  std::vector<uint32_t> to_host_;
  std::vector<uint32_t> to_pin_;
  std::vector<uint32_t> to_reference_global_;
  std::vector<uint32_t> to_loop_;
  std::vector<bool> recursive_;  ///< Leaving out failures, such as a panic while panicking.
};

}  // namespace ferry::profiler
