// Which unit in the code cache holds each of a module's functions, and which functions are being
// compiled. With it no function is compiled twice, whichever calls reach it.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>

#include "translator/code_cache.hpp"

namespace ferry {

/// Thread-safe. Its file is only a cache, and the last server to write it wins.
class UnitIndex {
 public:
  /// While it lives, nobody else compiles its functions.
  class Reservation {
   public:
    /// Takes those of `wanted` that have no code and no other reservation.
    Reservation(UnitIndex& index, std::span<const uint32_t> wanted);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

    const std::vector<uint32_t>& functions() const { return functions_; }
    /// Notes the name of the unit that now holds them.
    void fulfil(const std::string& unit);

   private:
    UnitIndex& index_;
    std::vector<uint32_t> functions_;
  };

  /// Reads the file, and checks each unit that it names.
  UnitIndex(std::filesystem::path file, const CodeCache& cache);

  /// The functions that have code, in order. It first forgets the units that have left the cache.
  std::vector<uint32_t> compiled();
  /// The names of the units that hold these functions. Nothing if one of them has no code.
  std::optional<std::set<std::string>> units_of(std::span<const uint32_t> functions);
  /// Waits until none of these is reserved. Throws Error on `stop`.
  void await(std::span<const uint32_t> functions, const std::stop_token& stop);

 private:
  void insert(const std::string& unit, std::vector<uint32_t> functions);
  void save() const;

  const std::filesystem::path file_;
  const CodeCache& cache_;
  std::mutex mutex_;
  std::condition_variable_any released_;
  std::map<std::string, std::vector<uint32_t>> functions_in_;
  /// It points to the keys of the map above.
  std::map<uint32_t, const std::string*> unit_of_;
  std::set<uint32_t> reserved_;
};

}  // namespace ferry
