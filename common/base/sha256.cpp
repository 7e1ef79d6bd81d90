#include "common/base/sha256.hpp"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <array>

namespace ferry {

std::string sha256(std::string_view content) {
  // The one-shot SHA256() goes through OpenSSL's providers, which link in megabytes.
  SHA256_CTX context;
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256_Init(&context);
  SHA256_Update(&context, content.data(), content.size());
  SHA256_Final(digest.data(), &context);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace ferry
