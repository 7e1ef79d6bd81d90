// What parameters and global pointers point to, found where they are given their values.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "profiler/footprint/effects.hpp"

namespace ferry::profiler {

/// What all the values that are given have in common.
struct Origin {
  std::set<Area> areas;
  std::optional<int64_t> constant;  ///< The value itself.
  std::optional<uint32_t> address;  ///< Some address in the one variable that they point into.
  std::optional<uint32_t> size;     ///< Of the allocation that they point to.

  void include(const Origin& other);
};

class PointsTo {
 public:
  PointsTo(Program& program, const Effects& effects, Budget& budget)
      : program_(program), calls_(program.calls), effects_(effects), budget_(budget) {}

  Origin of_parameter(uint32_t function, uint32_t parameter);
  /// Of the word at `address`.
  Origin of_variable(uint32_t address);

 private:
  /// A value in the terms of the function that gives it.
  struct Given {
    Origin origin;  ///< Unless it comes from one of the next two.
    std::optional<uint32_t> parameter;
    std::optional<uint32_t> variable;
    bool moved = false;  ///< Whether something was added to that.
  };
  /// A function and one of its parameters, or `no_function` and an address.
  using Place = std::pair<uint32_t, uint32_t>;
  using Gifts = std::multimap<Place, Given>;
  static constexpr uint32_t no_function = UINT32_MAX;
  class GiftFinder;

  Origin of_constant(int64_t value) const;
  const Gifts* gifts_of(uint32_t function);
  void index_stores();
  Origin gather(Place place, Origin origin, const std::vector<uint32_t>& givers);

  Program& program_;
  const CallGraph& calls_;
  const Effects& effects_;
  Budget& budget_;
  std::map<uint32_t, std::optional<Gifts>> gifts_;
  std::map<Place, Origin> known_;
  /// The functions that store a word at each fixed address.
  std::optional<std::map<uint32_t, std::vector<uint32_t>>> storers_;
  int depth_ = 0;
};

}  // namespace ferry::profiler
