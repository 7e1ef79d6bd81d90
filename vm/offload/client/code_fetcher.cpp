#include "vm/offload/client/code_fetcher.hpp"

#include "common/base/background_thread.hpp"
#include "common/base/text.hpp"
#include "common/base/wait.hpp"
#include "vm/pack/pack.hpp"

namespace ferry {
namespace {

/// The waits before further attempts. Each may send the whole module, so they are few.
constexpr int code_retry_seconds[] = {1, 4, 16, 64, 256};

}  // namespace

CodeFetcher::CodeFetcher(const Module& module, const OffloadOptions& options, UploadCount& uploaded,
                         CodeReceiver& receiver, ConnectionThread* calls)
    : options_(options), receiver_(receiver), calls_(calls), link_(module, options, uploaded) {
  if (!receiver.wanted_code()) return;
  receiver.expect_code();
  thread_ = background_thread([this] { run(); });
}

void CodeFetcher::stop() {
  if (!thread_.joinable()) return;
  stopping_ = true;
  wake_.set();
  thread_.join();
}

void CodeFetcher::run() {
  for (const Time start = Clock::now();
       calls_ != nullptr && calls_->state() == ConnectionThread::State::connecting && !stopping_;) {
    calls_->await_connection(next_look(start));
  }
  for (size_t failures = 0; !stopping_; ++failures) {
    std::string reason;
    bool last = true;
    try {
      if (const std::optional<WantedCode> wanted = receiver_.wanted_code()) reason = fetch(*wanted);
    } catch (const std::exception& error) {
      reason = error.what();
      last = failures == std::size(code_retry_seconds) || link_.capped();
    }
    link_.close();
    if (stopping_) break;
    if (!reason.empty() && failures == 0 && options_.warn) {
      options_.warn(fmt::format("no native code from {}: {}", printable(options_.server), reason));
    }
    receiver_.expect_no_code(reason);
    if (last) return;
    pollfd woken[] = {{wake_.file(), POLLIN, 0}};
    poll_until(woken, Clock::now() + std::chrono::seconds(code_retry_seconds[failures]));
    if (stopping_) return;
    receiver_.expect_code();
  }
  receiver_.expect_no_code("the run ended first");
}

/// Gives the reason why no more will come, if some is missing. Throws Error if the link fails.
std::string CodeFetcher::fetch(const WantedCode& wanted) {
  wire::CodeTarget target;
  target.set_architecture(std::string(name_of(wanted.target.architecture)));
  target.set_explicit_bounds(wanted.target.explicit_bounds);
  target.set_build(std::string(build_identity()));
  link_.open_for_code(Address::parse(options_.server), target, stopping_);
  wire::ToServer request;
  wire::put_pages(wanted.functions, *request.mutable_want_code()->mutable_functions());
  link_.send(request);
  link_.count_round_trip();
  for (size_t bytes = 0;;) {
    wire::ToDevice message = receive();
    if (message.has_code_end()) return wire::shown(message.code_end());
    if (!message.has_code()) return "the server answered a call that was not made";
    const std::string pack = wire::unpack(*message.mutable_code());
    if ((bytes += pack.size()) > wire::max_code_bytes) {
      return fmt::format("its code has more than {} MiB", wire::max_code_bytes >> 20);
    }
    try {
      receiver_.accept_code(pack);
    } catch (const Error& error) {
      return fmt::format("its code {}", error.what());
    }
  }
}

wire::ToDevice CodeFetcher::receive() {
  for (wire::ToDevice message; !stopping_; link_.transfer(Time::max(), wake_.file())) {
    if (link_.take(message)) return message;
  }
  fail("the run has ended");
}

}  // namespace ferry
