// The tokens that admit devices. Each is a file that holds its hash, read whenever it is needed, so
// another process can add and revoke them while the server runs.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/access/quotas.hpp"

namespace ferry {

struct Token {
  std::string name;
  /// Of the token's text, which is its name, a dot and a secret.
  std::string sha256 = {};
  bool for_devices = true;
  bool for_http = false;
  Quotas quotas = {};
  /// The HTTP port shows it every device, and not only its own.
  bool admin = false;
};

/// Thread-safe. Failures, a damaged file among them, throw Error.
class TokenStore {
 public:
  explicit TokenStore(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Gives the new token's text, which is stored nowhere.
  std::string add(Token token) const;
  void revoke(const std::string& name) const;
  /// In order.
  std::vector<std::string> names() const;
  std::optional<Token> named(const std::string& name) const;

  /// Nothing unless `text` is a token.
  std::optional<Token> find(std::string_view text) const;

 private:
  std::filesystem::path path_of(const std::string& name) const;

  std::filesystem::path folder_;
};

/// Makes a folder that only this user can enter, and any that are missing above it.
void make_private_folder(const std::filesystem::path& folder);
/// Makes the folder's list of files survive a power cut.
void sync_folder(const std::filesystem::path& folder);

}  // namespace ferry
