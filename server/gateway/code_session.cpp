#include "server/gateway/code_session.hpp"

#include <poll.h>

#include "common/protocol/wire.hpp"
#include "vm/pack/pack.hpp"

namespace ferry {
namespace {

/// For the device's list of functions, and for it to read a unit.
constexpr std::chrono::minutes code_patience{5};

Target target_of(const wire::CodeTarget& wanted) {
  using enum Target::Architecture;
  if (wanted.build() != build_identity()) {
    fail("it is Ferry {}, whose code does not fit a device with {}", build_identity(),
         wire::shown(wanted.build()));
  }
  for (const Target::Architecture architecture : {amd64, arm64, armhf}) {
    if (wanted.architecture() != name_of(architecture)) continue;
    return {.architecture = architecture,
            .explicit_bounds = wanted.explicit_bounds() || architecture == armhf,
            .portable = true};
  }
  fail("it makes no code for {}", wire::shown(wanted.architecture()));
}

/// False once it is time for a heartbeat, or `news` is readable.
bool hear(const CodeSession& session, wire::ToServer& message, int news = -1) {
  if (pollfd draining{session.drain_signal, POLLIN, 0}; ::poll(&draining, 1, 0) > 0) {
    fail("it is shutting down");
  }
  return session.device.receive(message, Clock::now() + wire::heartbeat_interval,
                                {session.drain_signal, news});
}

std::vector<bool> receive_wanted(const CodeSession& session, uint32_t functions) {
  wire::ToServer message;
  for (const Time end = Clock::now() + code_patience; !hear(session, message);) {
    if (Clock::now() > end) fail("the device does not say which code it wants");
  }
  if (!message.has_want_code()) fail("a connection for code carries nothing else");
  std::vector<bool> wanted(functions);
  for (const PageSpan run : wire::get_pages(message.want_code().functions(), functions)) {
    std::fill(wanted.begin() + run.first, wanted.begin() + run.end, true);
  }
  return wanted;
}

void tell(const CodeSession& session, const wire::ToDevice& message) {
  session.device.send(message);
  if (!session.device.flush(Clock::now() + code_patience))
    fail("the device does not read its code");
}

void tell_end(const CodeSession& session, const std::string& reason) {
  wire::ToDevice message;
  message.set_code_end(reason);
  tell(session, message);
}

void tell_unit(const CodeSession& session, const PackCodec& codec, const DeviceBuild::Unit& unit) {
  const bool refused = unit.name.empty();
  const std::optional<std::string> content = refused ? unit.refusal : session.cache.read(unit.name);
  if (!content) fail("the code has gone from its cache");
  const auto kind = refused ? PackRecord::Kind::refusal : PackRecord::Kind::unit;
  wire::ToDevice message;
  wire::pack(codec.header_bytes() + codec.encode({kind, unit.functions, *content}), true,
             *message.mutable_code());
  tell(session, message);
}

}  // namespace

void CodeSession::serve(const wire::CodeTarget& wanted,
                        const std::shared_ptr<ServedProgram>& program) {
  Target target;
  std::shared_ptr<DeviceBuild> build;
  try {
    target = target_of(wanted);
    build = builds.obtain(program, target);
  } catch (const Error& error) {
    return tell_end(*this, error.what());
  }
  DeviceBuild::Listener listener(std::move(build), quota);
  const std::vector<bool> lacking = receive_wanted(*this, program->summary().functions);
  const auto lacks = [&](uint32_t index) { return index < lacking.size() && lacking[index]; };
  const PackCodec codec(PackHeader::of(program->name().digest, target));
  for (;;) {
    while (const std::optional<DeviceBuild::Unit> unit = listener.take()) {
      if (std::ranges::any_of(unit->functions, lacks)) tell_unit(*this, codec, *unit);
    }
    if (const std::optional<std::string> reason = listener.ending()) {
      return tell_end(*this, *reason);
    }
    if (wire::ToServer message; hear(*this, message, listener.news())) {
      fail("a connection for code carries nothing else");
    }
    wire::ToDevice heartbeat;
    heartbeat.mutable_heartbeat();
    tell(*this, heartbeat);
  }
}

}  // namespace ferry
