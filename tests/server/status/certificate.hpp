// A certificate for 127.0.0.1 that signs itself.
#pragma once

#include "tests/support/tools.hpp"

namespace ferry::test {

/// The paths of the certificate and of its key.
inline std::pair<std::string, std::string> make_certificate() {
  const std::string certificate = scratch_path("certificate.pem");
  const std::string key = scratch_path("key.pem");
  output_of({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-nodes", "-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1", "-out",
             certificate, "-keyout", key});
  return {certificate, key};
}

}  // namespace ferry::test
