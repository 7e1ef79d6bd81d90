// The certificate by which devices know the server.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "common/protocol/tls.hpp"

namespace ferry {

/// Thread-safe.
class Certificate {
 public:
  /// Both files are PEM, and the first may go on with a chain. Throws Error.
  Certificate(const std::filesystem::path& certificate, const std::filesystem::path& key);

  /// As devices pin it: "sha256:" and 64 digits.
  const std::string& fingerprint() const { return fingerprint_; }
  std::unique_ptr<Cipher> accept() const { return accept_tls(context_.get()); }

 private:
  std::shared_ptr<ssl_ctx_st> context_;
  std::string fingerprint_;
};

/// Writes a new key, and then a certificate that it signs itself, for these host names and numeric
/// addresses. Throws Error.
void make_certificate(const std::filesystem::path& certificate, const std::filesystem::path& key,
                      const std::vector<std::string>& hosts);

}  // namespace ferry
