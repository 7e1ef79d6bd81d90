#include "server/status/http_port.hpp"

#include <microhttpd.h>
#include <strings.h>

#include "common/base/clock.hpp"
#include "common/base/error.hpp"
#include "embedded/status_page_css.hpp"
#include "embedded/status_page_html.hpp"
#include "embedded/status_page_js.hpp"

namespace ferry::status {
namespace {

constexpr unsigned max_connections = 512;
constexpr unsigned max_connections_per_address = 64;
constexpr size_t max_request_bytes = 32 << 10;
constexpr unsigned idle_seconds = 10;

struct Answer {
  unsigned status;
  std::string body;
  const char* type = "text/plain; charset=utf-8";
};

std::string_view header(MHD_Connection* request, const char* name) {
  const char* value = MHD_lookup_connection_value(request, MHD_HEADER_KIND, name);
  return value != nullptr ? value : "";
}

std::string token_of(MHD_Connection* request) {
  constexpr std::string_view bearer = "Bearer ";
  const std::string_view given = header(request, MHD_HTTP_HEADER_AUTHORIZATION);
  if (::strncasecmp(given.data(), bearer.data(), bearer.size()) == 0) {
    return std::string(given.substr(bearer.size()));
  }
  char* password = nullptr;
  MHD_free(MHD_basic_auth_get_username_password(request, &password));
  const std::unique_ptr<char, void (*)(void*)> owned(password, MHD_free);
  return password != nullptr ? password : "";
}

int socket_of(MHD_Connection* request) {
  return MHD_get_connection_info(request, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

bool is_local_name(std::string_view host) {
  const std::string name(host.substr(0, host.rfind(':')));
  return host.starts_with('[') || ::strcasecmp(name.c_str(), "localhost") == 0 ||
         name.find_first_not_of("0123456789.") == std::string::npos;
}

MHD_Result send(MHD_Connection* request, Answer answer) {
  MHD_Response* response = MHD_create_response_from_buffer(answer.body.size(), answer.body.data(),
                                                           MHD_RESPMEM_MUST_COPY);
  MHD_add_response_header(response, "Content-Type", answer.type);
  MHD_add_response_header(response, "Cache-Control", "no-store");
  MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
  MHD_add_response_header(response, "Content-Security-Policy",
                          "default-src 'self'; img-src data:; frame-ancestors 'none'");
  if (answer.status == MHD_HTTP_UNAUTHORIZED) {
    MHD_add_response_header(response, "WWW-Authenticate",
                            "Basic realm=\"Ferry: any user name, and a token as the password\"");
  } else if (answer.status == MHD_HTTP_METHOD_NOT_ALLOWED) {
    MHD_add_response_header(response, "Allow", "GET, HEAD");
  }
  const MHD_Result queued = MHD_queue_response(request, answer.status, response);
  MHD_destroy_response(response);
  return queued;
}

}  // namespace

class HttpPort::Site {
 public:
  Site(Descriptor listener, HttpOptions options, std::function<Figures()> figures)
      : options_(std::move(options)), figures_(std::move(figures)) {
    unsigned flags = MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC;
    std::vector<MHD_OptionItem> settings{
        {MHD_OPTION_LISTEN_SOCKET, listener.release(), nullptr},
        {MHD_OPTION_CONNECTION_LIMIT, max_connections, nullptr},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, max_connections_per_address, nullptr},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, max_request_bytes, nullptr},
        {MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds, nullptr}};
    if (!options_.certificate.empty()) {
      flags |= MHD_USE_TLS;
      settings.push_back({MHD_OPTION_HTTPS_MEM_CERT, 0, options_.certificate.data()});
      settings.push_back({MHD_OPTION_HTTPS_MEM_KEY, 0, options_.key.data()});
      settings.push_back({MHD_OPTION_HTTPS_PRIORITIES, 0, tls_versions_.data()});
    }
    settings.push_back({MHD_OPTION_END, 0, nullptr});
    daemon_ = MHD_start_daemon(flags, 0, nullptr, nullptr, on_request, this, MHD_OPTION_ARRAY,
                               settings.data(), MHD_OPTION_END);
    if (daemon_ == nullptr) {
      fail("cannot start the HTTP port{}",
           options_.certificate.empty() ? "" : "; check the certificate and its key");
    }
  }
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;
  ~Site() { MHD_stop_daemon(daemon_); }

 private:
  /// Answering at once, before any body is read, also closes the connection: so nobody can upload.
  static MHD_Result on_request(void* site, MHD_Connection* request, const char* path,
                               const char* method, const char*, const char*, size_t*, void**) try {
    return send(request, static_cast<const Site*>(site)->answer(request, method, path));
  } catch (const std::exception& error) {
    return send(request, {MHD_HTTP_INTERNAL_SERVER_ERROR, std::string(error.what()) + "\n"});
  }

  Answer answer(MHD_Connection* request, std::string_view method, std::string_view path) const {
    if (method != "GET" && method != "HEAD") {
      return {MHD_HTTP_METHOD_NOT_ALLOWED, "this port only answers GET and HEAD\n"};
    }
    if (path == "/healthz") {
      return figures_().hosting.draining ? Answer{MHD_HTTP_SERVICE_UNAVAILABLE, "draining\n"}
                                         : Answer{MHD_HTTP_OK, "ok\n"};
    }
    if (options_.local_names_only && !is_local_name(header(request, MHD_HTTP_HEADER_HOST))) {
      return {MHD_HTTP_FORBIDDEN, "without tokens, ask for localhost or a numeric address\n"};
    }
    if (options_.is_own_user && !options_.is_own_user(socket_of(request))) {
      return {MHD_HTTP_FORBIDDEN, "without tokens, this server answers only its own user\n"};
    }
    const std::optional<Viewer> viewer =
        options_.viewer_of ? options_.viewer_of(token_of(request)) : Viewer{};
    if (!viewer) {
      return {MHD_HTTP_UNAUTHORIZED, "give a token, as a bearer token or as the password\n"};
    }
    return content(path, *viewer);
  }

  Answer content(std::string_view path, const Viewer& viewer) const {
    const auto found = [](std::string_view body, const char* type) {
      return Answer{MHD_HTTP_OK, std::string(body), type};
    };
    if (path == "/") return found(embedded::status_page_html, "text/html; charset=utf-8");
    if (path == "/page.css") return found(embedded::status_page_css, "text/css; charset=utf-8");
    if (path == "/page.js") return found(embedded::status_page_js, "text/javascript");
    if (path == "/status.json") {
      return found(to_json(figures_(), seconds_since(started_), viewer), "application/json");
    }
    if (path == "/metrics") {
      return found(to_metrics(figures_(), seconds_since(started_)),
                   "text/plain; version=0.0.4; charset=utf-8");
    }
    return {MHD_HTTP_NOT_FOUND, "this port serves /, /healthz, /metrics and /status.json\n"};
  }

  HttpOptions options_;
  std::function<Figures()> figures_;
  std::string tls_versions_ = "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2";
  const Time started_ = Clock::now();
  MHD_Daemon* daemon_ = nullptr;
};

HttpPort::HttpPort(Descriptor listener, HttpOptions options, std::function<Figures()> figures)
    : site_(std::make_unique<Site>(std::move(listener), std::move(options), std::move(figures))) {}

HttpPort::~HttpPort() = default;

}  // namespace ferry::status
