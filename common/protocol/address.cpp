#include "common/protocol/address.hpp"

#include <charconv>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace ferry {

Address Address::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon != std::string_view::npos) {
    std::string_view host = text.substr(0, colon);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    if (bracketed) host = host.substr(1, host.size() - 2);
    Address address{std::string(host)};
    const char* last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data() + colon + 1, last, address.port);
    if (error == std::errc{} && end == last && !host.empty() &&
        host.find_first_of(bracketed ? "/ " : "/ :") == std::string_view::npos) {
      return address;
    }
  }
  fail("`{}` is not an address; write HOST:PORT, such as 192.168.1.5:7433 or [::1]:7433",
       printable(text));
}

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

}  // namespace ferry
