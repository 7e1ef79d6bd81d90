#include "predictor/model/model_file.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <sstream>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/paths.hpp"
#include "common/base/sha256.hpp"

namespace ferry::predictor {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Changes with the network's shape and with its features.
constexpr int version = 1;
constexpr size_t max_bytes = 16 << 20;

std::vector<float> weights_in(std::string_view content) {
  const size_t line_end = std::min(content.find('\n'), content.size());
  std::istringstream line{std::string(content.substr(0, line_end))};
  std::string word;
  int its_version = 0;
  if (!(line >> word >> its_version) || word != model_magic) fail("it is not a model");
  if (its_version != version) fail("its version is {}, and ours is {}", its_version, version);
  content.remove_prefix(std::min(line_end + 1, content.size()));
  if (!(line >> word) || word != sha256(content)) fail("it is damaged or cut short");
  std::vector<float> weights(content.size() / sizeof(float));
  if (!weights.empty()) std::memcpy(weights.data(), content.data(), weights.size() * sizeof(float));
  if (!std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); })) {
    fail("a weight is not finite");
  }
  return weights;
}

}  // namespace

TreNet load_model(const std::filesystem::path& path) {
  const std::vector<uint8_t> content = read_file(path, max_bytes);
  TreNet network(0);
  try {
    network.set_weights(weights_in(as_text(content)));
  } catch (const Error& error) {
    fail("{}: {}; `ferry predict train` makes a new one", path.string(), error.what());
  }
  return network;
}

void save_model(const std::filesystem::path& path, const TreNet& network) {
  const std::vector<float> weights = network.weights();
  const std::string_view bytes(reinterpret_cast<const char*>(weights.data()),
                               weights.size() * sizeof(float));
  replace_file(path, fmt::format("{} {} {}\n{}", model_magic, version, sha256(bytes), bytes));
}

std::filesystem::path starter_model() { return private_path("starter.model"); }

}  // namespace ferry::predictor
