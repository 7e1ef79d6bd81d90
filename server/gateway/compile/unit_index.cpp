// The index's file has a line for each unit: its name, and then its functions.
#include "server/gateway/compile/unit_index.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <iterator>
#include <sstream>

#include "common/base/cache_folder.hpp"
#include "server/gateway/compile/toolchain.hpp"

namespace ferry {
namespace {

/// Of all indices together. Most take one block of the disk, so this is room for about 4,000.
constexpr uint64_t max_index_bytes = 16 << 20;

}  // namespace

UnitIndex::Reservation::Reservation(UnitIndex& index, std::span<const uint32_t> wanted)
    : index_(index) {
  const std::lock_guard lock(index_.mutex_);
  for (const uint32_t function : wanted) {
    if (!index_.unit_of_.contains(function) && index_.reserved_.insert(function).second) {
      functions_.push_back(function);
    }
  }
}

UnitIndex::Reservation::~Reservation() {
  const std::lock_guard lock(index_.mutex_);
  for (const uint32_t function : functions_) index_.reserved_.erase(function);
  index_.released_.notify_all();
}

void UnitIndex::Reservation::fulfil(const std::string& unit) {
  const std::lock_guard lock(index_.mutex_);
  index_.insert(unit, functions_);
  index_.save();
}

UnitIndex::UnitIndex(std::filesystem::path file, const CodeCache& cache)
    : file_(std::move(file)), cache_(cache) {
  mark_used(file_);
  std::istringstream lines(read_checked(file_, log_damage).value_or(""));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    if (std::string unit; words >> unit && cache_.read(unit)) {
      insert(unit, {std::istream_iterator<uint32_t>(words), {}});
    }
  }
}

void UnitIndex::insert(const std::string& unit, std::vector<uint32_t> functions) {
  const auto& [name, held] = *functions_in_.try_emplace(unit, std::move(functions)).first;
  for (const uint32_t function : held) unit_of_[function] = &name;
}

void UnitIndex::save() const try {
  std::string text;
  for (const auto& [unit, functions] : functions_in_) {
    text += fmt::format("{} {}\n", unit, fmt::join(functions, " "));
  }
  std::filesystem::create_directories(file_.parent_path());
  write_checked(file_, text);
  trim_cache(file_.parent_path(), file_.extension().native(), max_index_bytes);
} catch (const std::runtime_error& error) {
  spdlog::warn("cannot store the list of a module's code: {}", error.what());
}

std::vector<uint32_t> UnitIndex::compiled() {
  const std::lock_guard lock(mutex_);
  std::erase_if(functions_in_, [&](const auto& unit) {
    if (cache_.has(unit.first)) return false;
    for (const uint32_t function : unit.second) unit_of_.erase(function);
    return true;
  });
  std::vector<uint32_t> functions;
  for (const auto& [function, unit] : unit_of_) functions.push_back(function);
  return functions;
}

std::optional<std::set<std::string>> UnitIndex::units_of(std::span<const uint32_t> functions) {
  const std::lock_guard lock(mutex_);
  std::set<std::string> units;
  for (const uint32_t function : functions) {
    const auto found = unit_of_.find(function);
    if (found == unit_of_.end()) return std::nullopt;
    units.insert(*found->second);
  }
  return units;
}

void UnitIndex::await(std::span<const uint32_t> functions, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto is_reserved = [&](uint32_t function) { return reserved_.contains(function); };
  if (!released_.wait(lock, stop, [&] { return std::ranges::none_of(functions, is_reserved); })) {
    fail("it was stopped for other work");
  }
}

}  // namespace ferry
