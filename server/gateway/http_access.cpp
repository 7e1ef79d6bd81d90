#include "server/gateway/http_access.hpp"

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "server/access/peer.hpp"

namespace ferry {

status::HttpOptions http_options(const ServerOptions& options, const TokenStore* tokens) {
  status::HttpOptions http;
  if (tokens == nullptr) {
    if (options.insecure) return http;
    http.local_names_only = true;
    http.is_own_user = [](int socket) {
      const std::optional<Peer> peer = identify_peer(socket, true);
      return peer && !peer->foreign;
    };
    return http;
  }
  http.certificate = read_text(options.certificate_file());
  http.key = read_text(options.key_file());
  http.viewer_of = [tokens](std::string_view text) -> std::optional<status::Viewer> {
    try {
      const std::optional<Token> token = tokens->find(text);
      if (token && token->for_http) return status::Viewer{token->name, token->admin};
    } catch (const Error&) {
      // A damaged token admits nobody.
    }
    return std::nullopt;
  };
  return http;
}

}  // namespace ferry
