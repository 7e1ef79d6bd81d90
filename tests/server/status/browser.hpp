// What users point at the HTTP port: curl, promtool and Chromium.
#pragma once

#include <unistd.h>

#include "common/base/error.hpp"
#include "tests/support/tools.hpp"

namespace ferry::test {

struct Fetched {
  /// Zero if there was no answer.
  int status = 0;
  std::string body;
};

inline Fetched fetch(const std::string& url, const std::vector<std::string>& flags = {}) {
  std::vector<std::string> command{"curl", "-qs", "--noproxy", "*", "-w", "%{http_code}", url};
  command.insert(command.end(), flags.begin(), flags.end());
  const std::string out = run_process({command}).out;
  return {std::stoi(out.substr(out.size() - 3)), out.substr(0, out.size() - 3)};
}

/// What `promtool check metrics` objects to.
inline std::string promtool_complaints(const std::string& metrics) {
  const Finished checked =
      run_process({{"promtool", "check", "metrics"}}, std::chrono::minutes(5), metrics);
  return checked.out + checked.err + (checked.status == 0 ? "" : "promtool failed");
}

/// The page's document after it has been open for `seconds` of the browser's virtual time. No name
/// resolves, so a page that needs anything from outside goes without.
inline std::string render(const std::string& url, int seconds) {
  std::vector<std::string> command{"chromium",
                                   "--headless",
                                   "--disable-gpu",
                                   "--disable-quic",
                                   "--no-first-run",
                                   "--disable-background-networking",
                                   "--disable-component-update",
                                   "--disable-sync",
                                   "--no-proxy-server",
                                   "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                                   "--user-data-dir=" + scratch_path("chromium").string(),
                                   fmt::format("--virtual-time-budget={}", seconds * 1000),
                                   "--dump-dom",
                                   url};
  if (::geteuid() == 0) command.emplace_back("--no-sandbox");
  const Finished browser = run_process({.arguments = command, .own_group = true});
  if (browser.status != 0) fail("chromium failed:\n{}", browser.err);
  return browser.out;
}

/// A document's text, with one `|` for each run of tags.
inline std::string text_of(const std::string& html) {
  std::string text;
  bool in_tag = false;
  for (const char character : html) {
    if (character == '<' && !text.ends_with('|')) text += '|';
    in_tag |= character == '<';
    if (!in_tag) text += character;
    in_tag &= character != '>';
  }
  return text;
}

}  // namespace ferry::test
