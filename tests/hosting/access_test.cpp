// Who may use a server, and how a device knows the server.
#include <gmock/gmock.h>

#include "common/base/paths.hpp"
#include "common/base/sha256.hpp"
#include "ferry/embed.h"
#include "tests/hosting/host.hpp"

namespace ferry::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

TEST(Access, TheLineThatInitPrintsRunsAProgramOnTheServer) {
  Host host;
  const std::string printed = host.manage({"add-token", "pi", "--listen", host.address()}).out;
  const size_t start = printed.find("FERRY_TOKEN=");
  const std::string line = printed.substr(start, printed.find(" APP.wasm") - start);
  const auto report = scratch_path("report.json");
  const Finished ran = run_process(
      {.arguments = {"sh", "-c",
                     line + " --offload always --server-timeout 60 --report \"$0\" \"$1\" 2",
                     report, compile(source_path("tests/programs/matcher.c"))},
       .environment = {"PATH=" + command_path("ferry").parent_path().string() + ":/bin"}});
  ASSERT_EQ(ran.status, 0) << ran.err;
  EXPECT_EQ(ran.out, native_output(source_path("tests/programs/matcher.c"), {"2"}));
  const Ran outcome{ran, read_report(report)};
  EXPECT_EQ(outcome["nearest"].offloaded_calls, 2);
  EXPECT_EQ(outcome.fallbacks(), 0);
}

TEST(Access, AHostInCGivesItsCredentials) {
  Host host;
  const std::vector<uint8_t> bytes = assemble(R"((module (memory 1)
    (func (export "sum") (param $n i32) (result i32) (local $total i32)
      (loop (local.set $total (i32.add (local.get $total) (local.get $n)))
            (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
      (local.get $total))))");
  ferry_bytecode* bytecode = nullptr;
  ASSERT_EQ(ferry_bytecode_load(bytes.data(), bytes.size(), &bytecode), nullptr);
  ferry_options* options = ferry_options_new();
  ferry_options_set_credentials(options, host.first().token.c_str(),
                                host.first().fingerprints.at(0).c_str(), nullptr);
  ferry_options_attach_server(options, host.address().c_str(), FERRY_OFFLOAD_ALWAYS);
  ferry_options_add_only(options, "s?m");
  ferry_program* program = nullptr;
  ASSERT_EQ(ferry_program_new(bytecode, nullptr, options, &program), nullptr);
  ferry_value value{FERRY_I32, {100}};
  ASSERT_EQ(ferry_guest_call(ferry_program_guest(program), "sum", &value, 1, &value, 1), nullptr);
  EXPECT_EQ(value.as.i32, 5050);
  const char* report = nullptr;
  ASSERT_EQ(ferry_program_detach_server(program, &report), nullptr);
  const FunctionReport sum = read_report(scratch_file("report.json", report)).functions.at(0);
  EXPECT_EQ(sum.offloaded_calls, 1) << sum.reason;
  EXPECT_EQ(sum.fallbacks, 0);
  ferry_program_free(program);
  ferry_options_free(options);
  ferry_bytecode_free(bytecode);
}

TEST(Access, InitKeepsSecretsPrivateAndNeverOverwrites) {
  Host host;
  const std::string secret = host.first().token.substr(host.first().token.find('.') + 1);
  int files = 0;
  for (const auto& entry : fs::recursive_directory_iterator(host.state() / "access")) {
    EXPECT_EQ(entry.status().permissions() & ~fs::perms::owner_all, fs::perms::none) << entry;
    if (!entry.is_regular_file()) continue;
    EXPECT_THAT(read_text(entry), Not(HasSubstr(secret)));
    ++files;
  }
  EXPECT_EQ(files, 3);
  const Finished again = host.manage({"--init"});
  EXPECT_EQ(again.status, 1);
  EXPECT_THAT(again.err, HasSubstr("set up already"));
  EXPECT_THAT(host.manage({"add-token", "first"}).err, HasSubstr("already"));
  expect_served(host.address(), host.first());
}

TEST(Access, AWrongOrMissingTokenIsRefused) {
  Host host;
  const auto with_token = [&](const std::string& token) {
    return Credentials{token, host.first().fingerprints, {}};
  };
  expect_refused(host.address(), {}, "requires TLS and a token");
  expect_refused(host.address(), with_token(""), "requires a token");
  expect_refused(host.address(), with_token(host.first().token + "0"), "token is wrong");
  for (const char* token : {"first", "first.", "nobody.00", "../tokens/first.00", "."}) {
    EXPECT_THAT(RawDevice(host.address(), with_token(token)).greet(probe_module()).refusal(),
                HasSubstr("token is wrong"));
  }
  const std::string printed = host.manage({"add-token", "watcher", "--for", "http"}).out;
  const std::string watcher = printed.substr(printed.find("watcher."), 56);
  expect_refused(host.address(), with_token(watcher), "only for the HTTP port");
  EXPECT_TRUE(fs::is_empty(host.state() / "modules"));
  expect_served(host.address(), host.first());
}

TEST(Access, ADeviceTrustsOnlyThePinnedOrVouchedCertificate) {
  Host host;
  const Host other;
  const std::string token = host.first().token;
  const std::string pin = host.first().fingerprints.at(0);
  const std::string wrong_pin = other.first().fingerprints.at(0);
  expect_refused(host.address(), {token, {wrong_pin}, {}}, "--fingerprint names, but " + pin);
  expect_refused(host.address(), {token, {}, other.state() / "access/certificate.pem"},
                 "not trusted");
  expect_refused(host.address(), {token, {}, {}}, "not trusted");
  expect_refused(host.address(), {token, {}, "no-such.pem"}, "no-such.pem: No such file");
  expect_served(host.address(), {token, {wrong_pin + "," + pin}, {}});
  expect_served(host.address(), {token, {}, host.state() / "access/certificate.pem"});
}

TEST(Access, ATokenIsNeverSentToAServerWithoutTls) {
  const TestServer plain;
  expect_refused(plain.address(), {"first.secret", {}, {}}, "a server without a certificate");
}

TEST(Access, TokensAreAddedAndRevokedWhileTheServerRuns) {
  Host host;
  const Credentials pi = host.add_token("pi", {"--memory", "1G"});
  EXPECT_EQ(host.manage({"list-tokens"}).out, "first\tboth\npi\tdevices memory=1073741824\n");
  const auto bystander = host.connect(host.first(), {add_one});
  const auto device = host.connect(pi, {spin});
  begin_stalled_call(*device, spin, {});
  send_page_zero(*device);

  EXPECT_EQ(host.manage({"revoke-token", "pi"}).status, 0);
  EXPECT_THROW(device->answer(), Disconnected);
  await([&] { return host.server().workers().size() == 1; });
  expect_refused(host.address(), pi, "revoked");
  EXPECT_EQ(bystander->ask(raw_call(add_one, {41})).result().results().at(0), 42);

  expect_served(host.address(), host.add_token("pi"));
  expect_refused(host.address(), pi, "revoked");
  EXPECT_THAT(host.manage({"revoke-token", "typo"}).err, HasSubstr("no token named typo"));
}

TEST(Access, ADamagedTokenFailsTheListingButHidesNoOther) {
  const Host host;
  write_file(host.state() / "access/tokens/bad.json", "{");
  const Finished listed = host.manage({"list-tokens"});
  EXPECT_EQ(listed.status, 1);
  EXPECT_THAT(listed.out, testing::AllOf(HasSubstr("bad\tcannot use"), HasSubstr("first\tboth")));
}

TEST(Access, ATokenThatCannotBeShownIsNotAdded) {
  const Host host;
  const Finished finished =
      run_process({{"sh", "-c", R"("$0" add-token pi --state "$1" >/dev/full)",
                    command_path("ferry-serve"), host.state()}});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("`pi` is not added"));
  EXPECT_THAT(host.manage({"list-tokens"}).out, Not(HasSubstr("pi\t")));
}

TEST(Access, ATokensQuotaIsTakenAsWrittenOrRefused) {
  const Host host;
  EXPECT_THAT(host.manage({"add-token", "pi", "--quota-memory", "1G"}).err,
              HasSubstr("the token's own quota is --memory"));
  host.add_token("pi", {"--calls", "010"});
  EXPECT_THAT(host.manage({"list-tokens"}).out, testing::ContainsRegex("calls.10"));
}

TEST(Access, AMissingStateOrKeyIsNamed) {
  EXPECT_THAT(run_ferry({"serve", "list-tokens", "--state", scratch_path("none")}).err,
              HasSubstr("there is no folder"));
  const Host host;
  fs::remove(host.state() / "access/key.pem");
  EXPECT_THAT(host.manage({"--init"}).err, HasSubstr("key.pem is missing; restore it"));
}

TEST(Access, ADigestAloneDoesNotGiveTheUseOfAModule) {
  Host host;
  host.connect(host.first());
  RawDevice stranger(host.address(), host.first());
  EXPECT_TRUE(stranger.hello(sha256(probe_module())).has_send_module());

  const uint64_t with_module = run_sample(host.address(), host.first()).report.traffic.bytes_sent;
  const uint64_t without = run_sample(host.address(), host.first()).report.traffic.bytes_sent;
  EXPECT_LT(without + 5000, with_module);
}

TEST(Access, HalfASetUpDoesNotOpenTheDoor) {
  const Host host;
  fs::remove(host.state() / "access/certificate.pem");
  const Finished finished = host.manage({"--listen", "127.0.0.1:0"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("has no certificate"));
}

TEST(Access, APrivateServerNeedsNoCredentialsWhateverItsState) {
  const Host host;
  const auto report = scratch_path("report.json");
  const Finished ran =
      run_process({.arguments = {command_path("ferry"), "run", "--server", "local", "--offload",
                                 "always", "--server-timeout", "60", "--report", report,
                                 compile(source_path("tests/programs/matcher.c")), "1"},
                   .environment = {"FERRY_STATE=" + host.state().string(), "FERRY_TOKEN=other.00",
                                   "FERRY_PLACE=cpu"}});
  const Ran outcome{ran, read_report(report)};
  EXPECT_EQ(outcome["nearest"].offloaded_calls, 1);
  EXPECT_EQ(outcome.fallbacks(), 0);
}

}  // namespace
}  // namespace ferry::test
