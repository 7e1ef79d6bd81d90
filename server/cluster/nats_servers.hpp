// The NATS servers that --cluster names.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ferry::cluster {

struct NatsUrl {
  /// Without the user and password.
  std::string url;
  /// These are percent-decoded. A user without a password is a token.
  std::string user;
  std::string password;

  bool operator==(const NatsUrl&) const = default;
};

struct NatsServers {
  /// From a list of nats:// or tls:// URLs with commas between. One that has no user takes the
  /// first that is given. Throws Error for a bad URL, and for plain text beyond this machine unless
  /// `insecure`.
  static NatsServers parse(std::string_view list, bool insecure);

  std::vector<NatsUrl> list;
  /// Their addresses, for the log.
  std::string shown;
  bool tls = false;
  /// A file of certificates to trust, beside the system's.
  std::string ca_file;
};

}  // namespace ferry::cluster
