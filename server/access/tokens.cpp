#include "server/access/tokens.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/base/descriptor.hpp"
#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/sha256.hpp"
#include "common/wasm/module.hpp"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr int file_version = 1;
constexpr size_t max_file_bytes = 64 << 10;
constexpr size_t max_name = 64;
constexpr size_t digest_digits = 64;

bool is_name(std::string_view name) {
  return !name.empty() && name.size() <= max_name && std::isalnum(name[0] & 0xff) != 0 &&
         std::ranges::all_of(name, [](unsigned char character) {
           return std::isalnum(character) != 0 || character == '-' || character == '_';
         });
}

/// With this many random bits, a slow or salted hash would add nothing.
std::string make_secret() {
  std::array<uint8_t, 24> secret{};
  if (::getentropy(secret.data(), secret.size()) != 0) fail_errno("getentropy");
  return fmt::format("{:02x}", fmt::join(secret, ""));
}

std::string to_text(const Token& token) {
  json quotas = json::object();
  for (const QuotaKind& kind : quota_kinds) {
    if (token.quotas.*kind.value != 0) quotas[kind.name] = token.quotas.*kind.value;
  }
  const json file{{"version", file_version},      {"sha256", token.sha256},
                  {"devices", token.for_devices}, {"http", token.for_http},
                  {"admin", token.admin},         {"quotas", quotas}};
  return file.dump(2) + "\n";
}

Token from_text(const std::string& name, std::string_view text) {
  const json file = json::parse(text);
  if (file.at("version") != file_version) fail("it is of another version of Ferry");
  Token token{name, file.at("sha256"), file.at("devices"), file.at("http")};
  token.admin = file.value("admin", false);
  if (token.sha256.size() != digest_digits) fail("its sha256 is not one");
  for (const auto& quota : file.at("quotas").items()) {
    const auto* kind = std::ranges::find(quota_kinds, quota.key(), &QuotaKind::name);
    if (kind == quota_kinds.end()) fail("there is no quota named {}", printable(quota.key()));
    if (!quota.value().is_number_unsigned() || quota.value() < 1 || quota.value() > kind->most) {
      fail("its quota {} is not a whole number from 1 to {}", kind->name, kind->most);
    }
    token.quotas.*kind->value = quota.value();
  }
  return token;
}

}  // namespace

fs::path TokenStore::path_of(const std::string& name) const {
  if (!is_name(name)) {
    fail("`{}` cannot name a token: use up to {} letters, digits, - and _, a letter or digit first",
         printable(name.substr(0, 200)), max_name);
  }
  return folder_ / (name + ".json");
}

std::string TokenStore::add(Token token) const {
  const fs::path path = path_of(token.name);
  if (fs::exists(path)) fail("there is a token named {} already; revoke it first", token.name);
  std::string text = token.name + "." + make_secret();
  token.sha256 = sha256(text);
  make_private_folder(folder_);
  replace_file(path, to_text(token));
  sync_folder(folder_);
  return text;
}

void TokenStore::revoke(const std::string& name) const {
  if (!fs::remove(path_of(name))) fail("there is no token named {} in {}", name, folder_.native());
  sync_folder(folder_);
}

std::vector<std::string> TokenStore::names() const {
  std::vector<std::string> names;
  if (!fs::exists(folder_)) return names;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_)) {
    const std::string name = file.path().stem();
    if (file.path().extension() == ".json" && is_name(name)) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

std::optional<Token> TokenStore::named(const std::string& name) const {
  const fs::path path = path_of(name);
  try {
    if (!fs::exists(path)) return std::nullopt;
    return from_text(name, as_text(read_file(path, max_file_bytes)));
  } catch (const std::exception& error) {
    fail("cannot use {}: {}", path.native(), printable(error.what()));
  }
}

std::optional<Token> TokenStore::find(std::string_view text) const {
  // A token that was kept in a file may have brought its line's end along.
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  const std::string name(text.substr(0, text.find('.')));
  if (!is_name(name)) return std::nullopt;
  std::optional<Token> token = named(name);
  if (token && CRYPTO_memcmp(token->sha256.data(), sha256(text).data(), digest_digits) != 0) {
    token.reset();
  }
  return token;
}

void make_private_folder(const fs::path& folder) {
  fs::create_directories(folder);
  fs::permissions(folder, fs::perms::owner_all);
}

void sync_folder(const fs::path& folder) {
  const Descriptor handle(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!handle || ::fsync(handle.get()) != 0) fail_errno(folder.native());
}

}  // namespace ferry
