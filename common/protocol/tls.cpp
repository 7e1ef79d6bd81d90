#include "common/protocol/tls.hpp"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>
#include <functional>

#include "common/base/error.hpp"
#include "common/base/sha256.hpp"
#include "common/base/text.hpp"

namespace ferry {
namespace {

constexpr size_t max_token_bytes = 256;
constexpr size_t record_bytes = SSL3_RT_MAX_PLAIN_LENGTH;
/// A header, the content type and the authentication tag.
constexpr size_t record_overhead = 5 + 1 + 16;

void* find_symbol(const char* name) {
  static void* const library = [] {
    void* handle = ::dlopen("libssl.so.3", RTLD_LAZY | RTLD_LOCAL);
    if (handle == nullptr) fail("TLS needs OpenSSL 3 (Debian's libssl3): {}", ::dlerror());
    return handle;
  }();
  void* symbol = ::dlsym(library, name);
  if (symbol == nullptr) fail("libssl.so.3 lacks {}", name);
  return symbol;
}

/// The OpenSSL function of this name.
#define LOADED(name)                                                                     \
  ([] {                                                                                  \
    static auto* const function = reinterpret_cast<decltype(&name)>(find_symbol(#name)); \
    return function;                                                                     \
  }())

std::string last_reason() {
  const unsigned long code = LOADED(ERR_get_error)();
  LOADED(ERR_clear_error)();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = LOADED(ERR_reason_error_string)(code);
  return reason != nullptr ? reason : "the other side ended it";
}

/// Bytes pass through a record at a time, which keeps OpenSSL's buffers small.
class Session final : public Cipher {
 public:
  explicit Session(SSL_CTX* context) : ssl_(LOADED(SSL_new)(context), LOADED(SSL_free)) {
    if (!ssl_ || input_ == nullptr || output_ == nullptr) throw std::bad_alloc();
    LOADED(SSL_set_bio)(ssl(), input_, output_);
    LOADED(SSL_ctrl)(ssl(), SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_3_VERSION, nullptr);
  }

  SSL* ssl() const { return ssl_.get(); }
  bool established() const override { return established_; }

  size_t sealed_size(size_t plain) const override {
    return plain + (plain + record_bytes - 1) / record_bytes * record_overhead;
  }

  void seal(std::string_view plain, std::string& wire) override {
    if (!established_) fail("TLS: the handshake is not over");
    for (size_t at = 0; at < plain.size(); at += record_bytes) {
      const std::string_view part = plain.substr(at, record_bytes);
      if (LOADED(SSL_write)(ssl(), part.data(), static_cast<int>(part.size())) <= 0) give_up();
      drain(wire);
    }
  }

  std::string open(std::string_view received, std::string& wire) override {
    std::string plain;
    LOADED(ERR_clear_error)();
    do {
      const std::string_view part = received.substr(0, record_bytes);
      received.remove_prefix(part.size());
      LOADED(BIO_write)(input_, part.data(), static_cast<int>(part.size()));
      if (!established_ && succeeded(LOADED(SSL_do_handshake)(ssl()))) {
        if (check_peer) check_peer(ssl());
        established_ = true;
      }
      if (established_) read_records(plain);
      drain(wire);
    } while (!received.empty());
    return plain;
  }

  /// Throws if the other side is not to be trusted.
  std::function<void(SSL*)> check_peer;

 private:
  void read_records(std::string& plain) {
    std::array<char, record_bytes> record;
    for (int count = 0; succeeded(count = LOADED(SSL_read)(ssl(), record.data(), record.size()));) {
      plain.append(record.data(), count);
    }
  }

  /// False if OpenSSL waits for more bytes.
  bool succeeded(int outcome) {
    if (outcome <= 0 && LOADED(SSL_get_error)(ssl(), outcome) != SSL_ERROR_WANT_READ) give_up();
    return outcome > 0;
  }

  [[noreturn]] void give_up() {
    const std::string reason = last_reason();
    if (established_ || LOADED(SSL_is_server)(ssl()) != 0) fail("TLS: {}", reason);
    if (const long verdict = LOADED(SSL_get_verify_result)(ssl()); verdict != X509_V_OK) {
      fail("its certificate is not trusted ({}); check --ca or --fingerprint",
           LOADED(X509_verify_cert_error_string)(verdict));
    }
    fail("TLS: {}; a server without a certificate takes no --token, --ca or --fingerprint", reason);
  }

  void drain(std::string& wire) {
    const size_t start = wire.size();
    const size_t pending = LOADED(BIO_ctrl_pending)(output_);
    if (pending == 0) return;
    wire.resize(start + pending);
    LOADED(BIO_read)(output_, &wire[start], static_cast<int>(pending));
  }

  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
  /// Both belong to `ssl_`.
  BIO* input_ = LOADED(BIO_new)(LOADED(BIO_s_mem)());
  BIO* output_ = LOADED(BIO_new)(LOADED(BIO_s_mem)());
  bool established_ = false;
};

std::string peer_fingerprint(SSL* ssl) {
  const X509* certificate = LOADED(SSL_get0_peer_certificate)(ssl);
  if (certificate == nullptr) fail("the server has no certificate");
  std::string encoded(std::max(LOADED(i2d_X509)(certificate, nullptr), 0), '\0');
  auto* end = reinterpret_cast<unsigned char*>(encoded.data());
  LOADED(i2d_X509)(certificate, &end);
  return sha256(encoded);
}

bool is_ip_address(const std::string& host) {
  in_addr unused;
  return host.find(':') != std::string::npos || ::inet_pton(AF_INET, host.c_str(), &unused) == 1;
}

}  // namespace

std::string parse_fingerprint(std::string_view text) {
  std::string digits;
  for (const unsigned char character : text) {
    if (character != ':' && std::isspace(character) == 0) {
      digits += static_cast<char>(std::tolower(character));
    }
  }
  for (const std::string_view prefix : {"sha256", "fingerprint="}) {
    if (digits.starts_with(prefix)) digits.erase(0, prefix.size());
  }
  if (digits.size() != 64 || digits.find_first_not_of("0123456789abcdef") != std::string::npos) {
    fail("`{}` is not a fingerprint, which is a certificate's SHA-256 in 64 hexadecimal digits",
         printable(text.substr(0, 200)));
  }
  return digits;
}

std::string proof_of_possession(std::string token, std::span<const uint8_t> module) {
  return sha256(token.append(as_text(module)));
}

TlsClient::TlsClient(const Credentials& credentials) : ca_(credentials.ca) {
  if (credentials.token.size() > max_token_bytes) {
    fail("the token is longer than {} bytes", max_token_bytes);
  }
  for (const std::string& text : credentials.fingerprints) {
    fingerprints_.push_back(parse_fingerprint(text));
  }
}

void TlsClient::make_context() {
  const std::shared_ptr<SSL_CTX> context(LOADED(SSL_CTX_new)(LOADED(TLS_client_method)()),
                                         LOADED(SSL_CTX_free));
  if (!context) fail("TLS: {}", last_reason());
  if (!ca_.empty()) {
    if (LOADED(SSL_CTX_load_verify_file)(context.get(), ca_.c_str()) != 1) {
      fail("cannot read PEM certificates from {}: {}", ca_.native(), last_reason());
    }
    // Otherwise a chain could end only at a root, and not at an intermediate CA.
    LOADED(X509_VERIFY_PARAM_set_flags)
    (LOADED(SSL_CTX_get0_param)(context.get()), X509_V_FLAG_PARTIAL_CHAIN);
  } else if (fingerprints_.empty()) {
    LOADED(SSL_CTX_set_default_verify_paths)(context.get());
  }
  context_ = context;
}

std::unique_ptr<Cipher> TlsClient::connect(const std::string& host) {
  if (!context_) make_context();
  auto session = std::make_unique<Session>(context_.get());
  SSL* ssl = session->ssl();
  LOADED(SSL_set_connect_state)(ssl);
  // A proxy that serves several names routes by this. The standard forbids an address here.
  if (!is_ip_address(host)) {
    LOADED(SSL_ctrl)
    (ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, const_cast<char*>(host.c_str()));
  }
  // A pin alone ignores names and dates, which suits a device without a clock.
  if (!ca_.empty() || fingerprints_.empty()) {
    LOADED(SSL_set_verify)(ssl, SSL_VERIFY_PEER, nullptr);
    if (LOADED(SSL_set1_host)(ssl, host.c_str()) != 1) fail("TLS: {}", last_reason());
  }
  session->check_peer = [pins = fingerprints_](SSL* connected) {
    if (pins.empty()) return;
    const std::string actual = peer_fingerprint(connected);
    if (std::ranges::count(pins, actual) == 0) {
      fail("its certificate is not the one that --fingerprint names, but sha256:{}", actual);
    }
  };
  return session;
}

std::unique_ptr<Cipher> accept_tls(SSL_CTX* context) {
  auto session = std::make_unique<Session>(context);
  LOADED(SSL_set_accept_state)(session->ssl());
  return session;
}

}  // namespace ferry
