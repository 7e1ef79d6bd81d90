// A certificate for 127.0.0.1.
#pragma once

#include "tests/support/tools.hpp"

namespace ferry::test {

/// The paths of a certificate and of its key.
using CertificateFiles = std::pair<std::string, std::string>;

/// Without an issuer, it signs itself.
inline CertificateFiles make_certificate(const std::string& name = "127.0.0.1",
                                         const CertificateFiles& issuer = {}) {
  const std::string certificate = scratch_path("certificate.pem");
  const std::string key = scratch_path("key.pem");
  std::vector<std::string> command({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                                    "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=" + name,
                                    "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate,
                                    "-keyout", key});
  if (!issuer.first.empty())
    command.insert(command.end(), {"-CA", issuer.first, "-CAkey", issuer.second});
  output_of(command);
  return {certificate, key};
}

}  // namespace ferry::test
