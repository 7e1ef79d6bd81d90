// Gets native code from the server, for a device that has no compiler. It has a thread and a
// connection of its own, so that neither a compile nor a large unit holds up a call.
#pragma once

#include <thread>

#include "common/base/event.hpp"
#include "vm/offload/client/connection_thread.hpp"
#include "vm/pack/code_receiver.hpp"

namespace ferry {

class CodeFetcher {
 public:
  /// All must outlive it. `calls` are those of the same run, or null: their connection is made
  /// first, so that the module travels once. Throws std::system_error if there is no thread.
  CodeFetcher(const Module& module, const OffloadOptions& options, UploadCount& uploaded,
              CodeReceiver& receiver, ConnectionThread* calls);
  ~CodeFetcher() { stop(); }

  /// Hangs up.
  void stop();
  /// After `stop`.
  Traffic traffic() const { return link_.traffic(); }

 private:
  void run();
  std::string fetch(const WantedCode& wanted);
  wire::ToDevice receive();

  const OffloadOptions& options_;
  CodeReceiver& receiver_;
  ConnectionThread* const calls_;
  Link link_;
  std::atomic<bool> stopping_ = false;
  Event wake_;
  std::thread thread_;
};

}  // namespace ferry
