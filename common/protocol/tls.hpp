// TLS 1.3 for both ends of a link. OpenSSL is loaded at its first use, so that a device that needs
// no TLS pays neither its start-up time nor its memory.
#pragma once

#include <memory>
#include <span>

#include "common/base/cipher.hpp"
#include "vm/include/ferry/options.hpp"

struct ssl_ctx_st;

namespace ferry {

/// The first byte that a TLS client sends. No Ferry hello begins with it.
inline constexpr char tls_first_byte = 0x16;

/// As 64 lower-case hexadecimal digits. It may be written in either case, with colons, and after
/// "sha256:" or as `openssl x509 -fingerprint` prints it. Throws Error.
std::string parse_fingerprint(std::string_view text);

/// Shows that the token's holder has the module itself, and not only its digest.
std::string proof_of_possession(std::string token, std::span<const uint8_t> module);

/// A device's rule for which servers to trust.
class TlsClient {
 public:
  /// Throws Error for a malformed fingerprint or token.
  explicit TlsClient(const Credentials& credentials);

  /// Under a CA, the certificate must name `host`. Throws Error.
  std::unique_ptr<Cipher> connect(const std::string& host);

 private:
  void make_context();

  std::vector<std::string> fingerprints_;
  std::filesystem::path ca_;
  std::shared_ptr<ssl_ctx_st> context_;
};

/// The server's end. `context` has its certificate and key.
std::unique_ptr<Cipher> accept_tls(ssl_ctx_st* context);

}  // namespace ferry
