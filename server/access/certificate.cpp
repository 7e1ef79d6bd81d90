#include "server/access/certificate.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/sha256.hpp"
#include "common/wasm/module.hpp"

namespace ferry {
namespace {

/// A new certificate would have to be pinned anew on every device.
constexpr int valid_days = 20 * 365;

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

void require(bool success, std::string_view what = "cannot make a certificate") {
  if (success) return;
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) fail_errno(what, ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  fail("{}: {}", what, reason != nullptr ? reason : "OpenSSL gives no reason");
}

std::string alternative_names(const std::vector<std::string>& hosts) {
  std::string names;
  for (const std::string& host : hosts) {
    const Owned<ASN1_OCTET_STRING> numeric(a2i_IPADDRESS(host.c_str()), ASN1_OCTET_STRING_free);
    const auto is_plain = [](unsigned char character) {
      return std::isalnum(character) != 0 ||
             std::string_view("-._").find(character) != std::string_view::npos;
    };
    if (!numeric && (host.empty() || !std::ranges::all_of(host, is_plain))) {
      fail("`{}` is neither a host name nor a numeric address", printable(host));
    }
    names += fmt::format("{}{}:{}", names.empty() ? "" : ",", numeric ? "IP" : "DNS", host);
  }
  return names;
}

void add_extension(X509* certificate, int kind, const std::string& value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, certificate, certificate, nullptr, nullptr, 0);
  const Owned<X509_EXTENSION> extension(X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()),
                                        X509_EXTENSION_free);
  require(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
}

/// A serial number and a name of its own keep it apart from other servers' in a file of CAs.
void name_at_random(X509* certificate) {
  uint64_t serial = 0;
  if (::getentropy(&serial, sizeof serial) != 0) fail_errno("getentropy");
  const std::string name = fmt::format("Ferry server {:016x}", serial);
  X509_NAME* subject = X509_get_subject_name(certificate);
  require(ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) == 1 &&
          X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, as_bytes(name).data(),
                                     static_cast<int>(name.size()), -1, 0) == 1 &&
          X509_set_issuer_name(certificate, subject) == 1);
}

void write_pem(const std::filesystem::path& path, auto&& write) {
  const Owned<BIO> buffer(BIO_new(BIO_s_mem()), BIO_free_all);
  require(buffer && write(buffer.get()) == 1);
  char* text = nullptr;
  const long size = BIO_get_mem_data(buffer.get(), &text);
  replace_file(path, {text, static_cast<size_t>(size)});
}

}  // namespace

Certificate::Certificate(const std::filesystem::path& certificate, const std::filesystem::path& key)
    : context_(SSL_CTX_new(TLS_server_method()), SSL_CTX_free) {
  SSL_CTX* context = context_.get();
  require(context != nullptr, "TLS");
  // A server has nobody to ask for a key's passphrase.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  require(SSL_CTX_use_certificate_chain_file(context, certificate.c_str()) == 1,
          "cannot read a PEM certificate from " + certificate.native());
  require(SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) == 1 &&
              SSL_CTX_check_private_key(context) == 1,
          "cannot read the certificate's unencrypted PEM key from " + key.native());
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);

  const X509* leaf = SSL_CTX_get0_certificate(context);
  std::string encoded(i2d_X509(leaf, nullptr), '\0');
  auto* end = reinterpret_cast<unsigned char*>(encoded.data());
  i2d_X509(leaf, &end);
  fingerprint_ = "sha256:" + sha256(encoded);
}

void make_certificate(const std::filesystem::path& certificate, const std::filesystem::path& key,
                      const std::vector<std::string>& hosts) {
  const Owned<EVP_PKEY> pair(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const Owned<X509> owned(X509_new(), X509_free);
  X509* made = owned.get();
  require(pair && made != nullptr && X509_set_version(made, X509_VERSION_3) == 1 &&
          X509_time_adj_ex(X509_getm_notBefore(made), -1, 0, nullptr) != nullptr &&
          X509_time_adj_ex(X509_getm_notAfter(made), valid_days, 0, nullptr) != nullptr &&
          X509_set_pubkey(made, pair.get()) == 1);
  name_at_random(made);
  add_extension(made, NID_subject_alt_name, alternative_names(hosts));
  add_extension(made, NID_basic_constraints, "critical,CA:FALSE");
  add_extension(made, NID_ext_key_usage, "serverAuth");
  require(X509_sign(made, pair.get(), EVP_sha256()) > 0);

  write_pem(key, [&](BIO* to) {
    return PEM_write_bio_PrivateKey(to, pair.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
  write_pem(certificate, [&](BIO* to) { return PEM_write_bio_X509(to, made); });
}

}  // namespace ferry
