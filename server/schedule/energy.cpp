#include "server/schedule/energy.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <span>
#include <utility>
#include <vector>

namespace ferry::schedule {
namespace {

template <typename Value>
std::optional<Value> read_value(const std::filesystem::path& path) {
  Value value{};
  return std::ifstream(path) >> value ? std::optional(value) : std::nullopt;
}

/// A counter of microjoules, which wraps at `range`.
struct Package {
  std::filesystem::path counter;
  uint64_t range = 0;
  uint64_t last = 0;
};

}  // namespace

EnergyCounter rapl_counter(const std::filesystem::path& powercap) {
  std::vector<Package> packages;
  std::error_code absent;
  for (const std::filesystem::path& zone : std::filesystem::directory_iterator(powercap, absent)) {
    const auto range = read_value<uint64_t>(zone / "max_energy_range_uj");
    const auto first = read_value<uint64_t>(zone / "energy_uj");
    // The zones named intel-rapl-mmio repeat these. AMD's have Intel's name too.
    if (range && first && zone.filename().string().starts_with("intel-rapl:") &&
        read_value<std::string>(zone / "name").value_or("").starts_with("package")) {
      packages.push_back({zone / "energy_uj", *range, *first});
    }
  }
  if (packages.empty()) return {};
  return [packages, total = uint64_t{0}]() mutable -> std::optional<double> {
    for (Package& package : packages) {
      const auto now = read_value<uint64_t>(package.counter);
      if (!now) return std::nullopt;
      total += (*now < package.last ? package.range : 0) + *now - package.last;
      package.last = *now;
    }
    return 1e-6 * static_cast<double>(total);
  };
}

EnergyCounter nvml_counter(const std::array<uint8_t, 16>& uuid) {
  // It comes with NVIDIA's driver, so it cannot be linked. Its functions return 0 for success.
  void* library = ::dlopen("libnvidia-ml.so.1", RTLD_NOW);
  if (library == nullptr) return {};
  const auto start = reinterpret_cast<int (*)()>(::dlsym(library, "nvmlInit_v2"));
  const auto find =
      reinterpret_cast<int (*)(const char*, void**)>(::dlsym(library, "nvmlDeviceGetHandleByUUID"));
  const auto read = reinterpret_cast<int (*)(void*, unsigned long long*)>(
      ::dlsym(library, "nvmlDeviceGetTotalEnergyConsumption"));
  const auto hex = [&](size_t first, size_t count) {
    return fmt::format("{:02x}", fmt::join(std::span(uuid).subspan(first, count), ""));
  };
  const std::string name =
      fmt::format("GPU-{}-{}-{}-{}-{}", hex(0, 4), hex(4, 2), hex(6, 2), hex(8, 2), hex(10, 6));
  void* processor = nullptr;
  if (!start || !find || !read || start() != 0 || find(name.c_str(), &processor) != 0) return {};
  return [read, processor]() -> std::optional<double> {
    unsigned long long millijoules = 0;
    if (read(processor, &millijoules) != 0) return std::nullopt;
    return 1e-3 * static_cast<double>(millijoules);
  };
}

void EnergyAccount::Fit::add(double use, double watts, double importance) {
  weight += importance;
  x += importance * use;
  y += importance * watts;
  xx += importance * use * use;
  xy += importance * use * watts;
}

EnergyAccount::EnergyAccount(Watts assumed) : assumed_(assumed), watts_(assumed) {}

void EnergyAccount::update(double now, double busy_seconds, std::optional<double> reading) {
  const std::optional<double> before = std::exchange(reading_, reading);
  is_measured_ = reading && (!last_ || (before && *reading >= *before));
  if (last_) {
    joules_ += is_measured_ ? *reading - *before
                            : watts_.idle * (now - last_->time) +
                                  watts_.extra() * (busy_seconds - last_->busy_seconds);
  }
  const bool is_first = !last_;
  last_ = {now, busy_seconds, joules_};
  if (is_first || !is_measured_) {
    window_ = *last_;
  } else if (now - window_.time >= 1) {
    learn(*last_);
  }
}

void EnergyAccount::learn(const Moment& now) {
  constexpr double memory = 0.999;
  constexpr double weight_of_assumption = 0.01;
  const double seconds = now.time - window_.time;
  for (double* sum : {&fit_.weight, &fit_.x, &fit_.y, &fit_.xx, &fit_.xy}) *sum *= memory;
  fit_.add((now.busy_seconds - window_.busy_seconds) / seconds,
           (now.joules - window_.joules) / seconds, 1);
  window_ = now;

  // The assumed slope holds until the processor has been seen both busy and idle.
  const double spread = fit_.xx - fit_.x * fit_.x / fit_.weight;
  const double together = fit_.xy - fit_.x * fit_.y / fit_.weight;
  const double extra = std::max(
      (together + weight_of_assumption * assumed_.extra()) / (spread + weight_of_assumption), 1.0);
  const double idle = std::max((fit_.y - extra * fit_.x) / fit_.weight, 0.0);
  watts_ = {idle, idle + extra};
}

}  // namespace ferry::schedule
