#include "server/cluster/nats_connection.hpp"

#include <openssl/ssl.h>
#include <sys/socket.h>
#include <sys/time.h>

namespace ferry::cluster {
namespace {

/// The library shakes hands on a blocking socket, with no time limit, and trusts only a chain that
/// ends at a root. It gives no access to its TLS session, so this reaches the session through
/// OpenSSL's hook for new objects. It affects those that its own thread makes while it lives.
class HandshakeGuard {
 public:
  HandshakeGuard() {
    static const int hook = SSL_get_ex_new_index(0, nullptr, on_new_session, nullptr, nullptr);
    if (hook < 0) throw std::bad_alloc();
    current_ = this;
  }
  HandshakeGuard(const HandshakeGuard&) = delete;
  HandshakeGuard& operator=(const HandshakeGuard&) = delete;
  ~HandshakeGuard() { current_ = nullptr; }

  /// Why the handshake failed, or null if that is not known.
  const char* problem() const { return problem_; }

 private:
  static void on_new_session(void* session, void*, CRYPTO_EX_DATA*, int, long, void*) {
    if (current_ != nullptr) SSL_set_info_callback(static_cast<SSL*>(session), on_progress);
  }

  static void on_progress(const SSL* session, int event, int outcome) {
    if (current_ == nullptr) return;
    if (event == SSL_CB_HANDSHAKE_START) {
      X509_VERIFY_PARAM_set_flags(SSL_get0_param(const_cast<SSL*>(session)),
                                  X509_V_FLAG_PARTIAL_CHAIN);
      constexpr timeval limit{patience_ms / 1000, patience_ms % 1000 * 1000};
      for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
        ::setsockopt(SSL_get_fd(session), SOL_SOCKET, option, &limit, sizeof limit);
      }
    } else if (event == SSL_CB_CONNECT_EXIT && outcome <= 0) {
      if (const long verdict = SSL_get_verify_result(session); verdict != X509_V_OK) {
        current_->problem_ = X509_verify_cert_error_string(verdict);
      } else if (BIO_should_retry(SSL_get_rbio(session))) {
        current_->problem_ = "the TLS handshake stalled";
      }
    }
  }

  static inline thread_local HandshakeGuard* current_ = nullptr;
  const char* problem_ = nullptr;
};

/// The library pastes credentials between the quotes of a JSON string as they are.
std::string json_escaped(const std::string& text) {
  std::string escaped;
  for (const char character : text) {
    const unsigned code = static_cast<unsigned char>(character);
    const bool special = code < ' ' || character == '"' || character == '\\';
    escaped += special ? fmt::format("\\u{:04x}", code) : std::string(1, character);
  }
  return escaped;
}

Owned<natsOptions> options_for(const NatsUrl& server, const NatsServers& servers) {
  auto options = make("set NATS up", natsOptions_Create, natsOptions_Destroy);
  check(natsOptions_SetURL(options.get(), server.url.c_str()), "use the URL");
  const std::string user = json_escaped(server.user);
  const std::string password = json_escaped(server.password);
  check(password.empty() ? natsOptions_SetToken(options.get(), user.c_str())
                         : natsOptions_SetUserInfo(options.get(), user.c_str(), password.c_str()),
        "use the password");
  natsOptions_SetName(options.get(), "ferry");
  natsOptions_SetTimeout(options.get(), patience_ms);
  natsOptions_SetWriteDeadline(options.get(), patience_ms);
  natsOptions_SetSendAsap(options.get(), true);
  // A restarted NATS has lost the bucket and its watchers, so all is made anew in any case.
  natsOptions_SetAllowReconnect(options.get(), false);
  if (servers.tls) check(natsOptions_SetSecure(options.get(), true), "use TLS");
  if (!servers.ca_file.empty()) {
    check(natsOptions_LoadCATrustedCertificates(options.get(), servers.ca_file.c_str()),
          "read --cluster-ca");
  }
  return options;
}

}  // namespace

Owned<natsConnection> connect(const NatsServers& servers) {
  std::string problem;
  for (const NatsUrl& server : servers.list) {
    const Owned<natsOptions> options = options_for(server, servers);
    HandshakeGuard handshake;
    natsConnection* connection = nullptr;
    const natsStatus status = natsConnection_Connect(&connection, options.get());
    if (status == NATS_OK) return {connection, natsConnection_Destroy};
    // A server that answered has more to say than one that is down.
    if (status == NATS_NO_SERVER && !problem.empty()) continue;
    problem = natsStatus_GetText(status);
    if (handshake.problem() != nullptr) problem += fmt::format(" ({})", handshake.problem());
  }
  fail("cannot connect: {}", problem);
}

}  // namespace ferry::cluster
