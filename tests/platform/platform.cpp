// Builds the programs of this folder, and runs them on a chosen tier.
#include "tests/platform/platform.hpp"

namespace ferry::test {

std::filesystem::path platform_source(const std::string& name) {
  return source_path("tests/platform/programs/" + name);
}

std::filesystem::path platform_module(const std::string& name, const Words& flags) {
  return compile(platform_source(name), flags);
}

Ran run_on_tier(const std::string& tier, const std::filesystem::path& module, Words flags,
                const Words& arguments) {
  flags.insert(flags.end(), {"--tier", tier});
  Ran ran = run_reported(flags, module, arguments);
  EXPECT_EQ(ran.report.tier.ran, tier) << ran.err;
  return ran;
}

}  // namespace ferry::test
