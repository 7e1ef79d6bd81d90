// The gateway's talk with a device, from its first byte to its welcome.
#pragma once

#include "common/base/channel.hpp"
#include "server/access/certificate.hpp"
#include "server/access/quota_ledger.hpp"
#include "server/gateway/compile/program_store.hpp"
#include "server/gateway/options.hpp"

namespace ferry {

/// Call its functions in their order. They throw Error, whose text is for the device.
class Greeting {
 public:
  static constexpr size_t max_hello_bytes = 4096;
  /// Past its first seconds, a module must arrive at this many bytes a second.
  static constexpr size_t slowest_upload = 2048;

  Greeting(Channel& device, const ServerOptions& options)
      : device_(device), limits_(options.limits), analysis_(options.analysis()) {}

  /// With a certificate, the device must speak TLS. The hello's token is not checked.
  wire::Hello receive_hello(const Certificate* certificate);
  /// From the token's part of the store, or else from the device, whose bytes are charged to
  /// `lease` as they arrive.
  std::shared_ptr<ServedProgram> obtain_program(const wire::Hello& hello, const Token& token,
                                                ProgramStore& programs, QuotaLedger::Lease& lease);
  /// `ready` are the program's compiled functions.
  void welcome(const wire::Hello& hello, ServedProgram& program,
               const std::vector<control::Compiled>& ready, wire::Welcome welcome = {});

 private:
  bool possesses(const wire::Hello& hello, std::span<const uint8_t> module);
  bool device_begins_tls();
  std::vector<uint8_t> receive_module(QuotaLedger::Lease& lease);
  /// `on_progress` is given for a module's parts, and is called whenever bytes have come.
  wire::ToServer receive(const std::function<void()>& on_progress = {});
  void require_time() const;
  template <typename Work>
  std::invoke_result_t<Work> patiently(Work work);
  void beat();
  void send_timed(wire::ToDevice& message);

  Channel& device_;
  const ServerLimits& limits_;
  const sandbox::SandboxedAnalysis analysis_;
  Time deadline_ = Clock::now() + std::chrono::seconds(limits_.greeting_seconds);
  Time received_at_;
  Time beat_at_ = Clock::now();
};

}  // namespace ferry
