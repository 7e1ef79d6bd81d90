// One call's trip to the server, from asking for its code to holding its whole result. It changes
// nothing in the device's memory. One thread advances it at a time.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "vm/offload/client/link.hpp"
#include "vm/offload/policy/decision.hpp"
#include "vm/offload/sync/upload.hpp"

namespace ferry {

/// A call as it stood when its transaction began.
struct Request {
  uint32_t function = 0;
  std::vector<Value> arguments;
  std::vector<Value> globals;  ///< The mutable ones.
  uint32_t memory_pages = 0;
  uint32_t max_memory_pages = 0;
  uint32_t depth_left = 0;
  uint32_t team_size = 0;  ///< Instance::team_size.
  uint32_t stack_pointer = 0;
  ByteSpan dead;
  /// The pages that the profile expects the call to touch.
  PageSet expected;
  /// What the profile foresees of the call's length, for a cluster to place it by.
  double operations = 0;
  Journal::Ticket ticket = 0;
  Time start;
};

struct Reply {
  enum class Status : uint8_t {
    pending,
    done,
    declined,   ///< The server cannot complete this call.
    broken,     ///< The link failed, and is closed.
    withdrawn,  ///< The transaction ended first.
  };
  Status status = Status::pending;
  std::string reason;

  // Checked against the function's type and the memory's bounds.
  std::vector<Value> results;
  std::vector<Value> globals;
  uint32_t memory_pages = 0;
  std::vector<std::string> patches;

  bool reached_server = false;
  Traffic traffic;
  double server_seconds = 0;
  LoopReport loops;
  std::string held_team;
};

/// What all exchanges of one program share.
struct ExchangeContext {
  const Module& module;
  const OffloadOptions& options;
  const wire::MutableGlobals& globals;
  Journal& journal;
  Link& link;
};

class Exchange {
 public:
  Exchange(const ExchangeContext& context, WorkingSet& learned, Request request);

  /// Works until the reply is complete, which gives true, or until the deadline.
  bool advance(Time deadline);
  /// Ends an exchange that will not be advanced again.
  void give_up(Reply::Status status, std::string reason = {});
  /// Takes a broken exchange back to its start, for another node. False if it should stay ended.
  /// `moved` says that the node sent it on, and did not fail.
  bool restart(bool moved);
  bool restarted() const { return restarts_ > 0; }
  /// As Plan::max_traffic says.
  void limit_traffic(double bytes) { max_traffic_ = bytes; }

  /// How long the server has been running the call without asking for anything.
  double computing_seconds() const;

  const Request& request() const { return request_; }
  Reply& reply() { return reply_; }

 private:
  bool step();
  void break_off(std::string reason);
  void send_call();
  /// Needs the journal's lock.
  std::optional<std::vector<Range>> proven() const;
  void describe_travel(wire::Travel& travel) const;
  void send_pages();
  void put_chunk(PagesChunk chunk, wire::Pages& pages);
  void cancel(Reply::Status status, std::string reason);
  void handle(wire::ToDevice& message);
  void serve_fetch(const wire::Fetch& fetch);
  void stage(wire::Blob& patch);
  void conclude(wire::Result& result);
  void check_result(const wire::Result& result);
  uint64_t bytes_moved() const;
  bool past_max_traffic() const;
  size_t chunk_bytes() const;

  const ExchangeContext& context_;
  Link& link_;
  WorkingSet& learned_;
  Request request_;
  Reply reply_;

  double max_traffic_ = Plan::forever;
  uint32_t restarts_ = 0;
  uint32_t failed_nodes_ = 0;
  /// Of the attempts before the last restart.
  Traffic earlier_traffic_;
  std::optional<Traffic> traffic_before_;
  LinkEstimate estimate_;
  std::optional<Upload> upload_;
  bool more_pages_ = false;
  bool refused_private_ = false;
  /// How the exchange ends once the server has acknowledged the cancellation.
  std::optional<Reply::Status> cancelled_;
  Time called_at_;
  Time last_sent_at_;
};

}  // namespace ferry
