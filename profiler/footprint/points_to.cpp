// Walks callers without entering their callees, and follows what they pass up the call graph.
#include "profiler/footprint/points_to.hpp"

#include "profiler/footprint/footprint_walker.hpp"
#include "profiler/footprint/roots.hpp"

namespace ferry::profiler {
namespace {

constexpr uint64_t steps_in_caller = 300'000;
constexpr int max_depth = 12;
constexpr size_t max_givers = 32;

Origin somewhere_in(Area area) { return {{area}, std::nullopt, std::nullopt, std::nullopt}; }

}  // namespace

void Origin::include(const Origin& other) {
  if (other.areas.empty()) return;
  if (areas.empty()) *this = other;
  areas.insert(other.areas.begin(), other.areas.end());
  if (constant != other.constant) constant.reset();
  if (address != other.address) address.reset();
  if (size != other.size) size.reset();
}

class PointsTo::GiftFinder : public Walker {
 public:
  GiftFinder(const PointsTo& points_to, Solver& solver, uint32_t function)
      : Walker(points_to.program_.module, solver),
        points_to_(points_to),
        roots_(points_to.program_, solver.atoms, function) {}

  Gifts gifts;

 private:
  void on_start(const Call&) override { gifts.clear(); }

  std::optional<Polynomial> on_call(const Call& call) override {
    for (const Polynomial& argument : call.arguments) memory_.forget(argument);
    if (!call.function) return std::nullopt;
    for (uint32_t i = 0; i < call.arguments.size(); ++i)
      give({*call.function, i}, call.arguments[i]);
    if (points_to_.effects_.role(*call.function) == LibraryRole::allocates) {
      return allocation_by(points_to_.program_, atoms_, call);
    }
    // A constructor returns `this`, which its caller then uses in place of its own copy.
    const FlowGraph* graph = points_to_.program_.graphs.of(*call.function);
    if (!graph || !graph->result || *graph->result >= call.arguments.size()) return std::nullopt;
    return call.arguments[*graph->result];
  }

  void on_store(const Polynomial& address, const Polynomial& value) override {
    const std::optional<double> fixed = address.as_constant();
    if (fixed > 0.0 && value != 0) give({no_function, static_cast<uint32_t>(*fixed)}, value);
  }

  void give(Place place, const Polynomial& value) {
    for (const Access& one : roots_.cases({value, 0})) gifts.emplace(place, describe(one.address));
    // A choice between numbers is no constant, though it has no case that is a pointer.
    if (!gifts.contains(place)) gifts.emplace(place, describe(value));
  }

  Given describe(const Polynomial& value) const {
    Given given;
    given.origin = somewhere_in(Area::heap);
    const Root root = roots_.root(value, 0);
    const Atom& atom = atoms_[root.atom];
    given.moved = value != Polynomial::of(root.atom);
    if (const std::optional<double> constant = value.as_constant()) {
      given.origin = points_to_.of_constant(static_cast<int64_t>(*constant));
    } else if (const auto parameter = roots_.parameter(value.leading());
               parameter && value == Polynomial::of(value.leading())) {
      given.parameter = parameter;
      given.moved = false;
    } else if (root.kind == Root::Kind::frame) {
      given.origin = somewhere_in(Area::activation_record);
    } else if (root.kind == Root::Kind::fixed) {
      given.origin = points_to_.of_constant(root.address);
      given.origin.constant.reset();
    } else if (root.kind == Root::Kind::allocation) {
      const double size = atom.operands[0].as_constant().value_or(0);
      if (size > 0 && size <= UINT32_MAX && !given.moved)
        given.origin.size = static_cast<uint32_t>(size);
    } else if (root.kind == Root::Kind::pointer) {
      given.parameter = roots_.parameter(root.atom);
      const std::optional<double> from = atom.operands[0].as_constant();
      if (!given.parameter && from > 0.0) given.variable = static_cast<uint32_t>(*from);
    }
    return given;
  }

  const PointsTo& points_to_;
  RootFinder roots_;
};

Origin PointsTo::of_constant(int64_t value) const {
  const bool is_static = program_.is_static(value);
  Origin origin = somewhere_in(is_static ? Area::constant_pool : Area::heap);
  origin.constant = value;
  if (is_static) {
    const Variable* variable = program_.facts.variable_at(static_cast<uint32_t>(value));
    origin.address = variable ? variable->address : static_cast<uint32_t>(value);
  }
  return origin;
}

const PointsTo::Gifts* PointsTo::gifts_of(uint32_t function) {
  const auto [entry, is_new] = gifts_.try_emplace(function);
  if (const FlowGraph* graph = is_new ? program_.graphs.of(function) : nullptr) {
    try {
      Budget budget(budget_, steps_in_caller);
      Atoms atoms(budget);
      Solver solver(atoms, Rigour::advice);
      GiftFinder finder(*this, solver, function);
      finder.run(function, *graph);
      entry->second = std::move(finder.gifts);
    } catch (const OverBudget&) {
      return nullptr;
    }
  }
  return entry->second ? &*entry->second : nullptr;
}

Origin PointsTo::gather(Place place, Origin origin, const std::vector<uint32_t>& givers) {
  if (depth_ >= max_depth || givers.size() > max_givers) return somewhere_in(Area::heap);
  // A cycle that comes back here adds nothing.
  const auto [entry, is_new] = known_.try_emplace(place);
  if (!is_new) return entry->second;
  ++depth_;
  for (const uint32_t giver : givers) {
    const Gifts* gifts = calls_.is_function(giver) ? gifts_of(giver) : nullptr;
    if (!gifts) {
      origin.include(somewhere_in(Area::heap));
      continue;
    }
    bool moved = false;
    for (auto [gift, end] = gifts->equal_range(place); gift != end; ++gift) {
      const Given& given = gift->second;
      origin.include(given.parameter  ? of_parameter(giver, *given.parameter)
                     : given.variable ? of_variable(*given.variable)
                                      : given.origin);
      moved |= (given.parameter || given.variable) && given.moved;
    }
    if (moved) origin.constant = origin.size = std::nullopt;
  }
  --depth_;
  if (origin.areas.empty()) origin = somewhere_in(Area::heap);
  return entry->second = origin;
}

Origin PointsTo::of_parameter(uint32_t function, uint32_t parameter) {
  const std::span<const uint32_t> callers =
      calls_.callers(function).first(std::min(calls_.callers(function).size(), max_givers + 1));
  return gather({function, parameter}, {}, {callers.begin(), callers.end()});
}

void PointsTo::index_stores() {
  storers_.emplace();
  for (uint32_t function = 0; calls_.is_function(function); ++function) {
    const FlowGraph* graph = program_.graphs.of(function);
    if (!graph) continue;
    for (const Node& node : graph->nodes) {
      if (node.opcode != Opcode::i32_store) continue;
      const std::optional<uint64_t> base = graph->constant(node.operands[0]);
      if (!base) continue;
      std::vector<uint32_t>& storers = (*storers_)[static_cast<uint32_t>(*base + node.offset)];
      if (storers.empty() || storers.back() != function) storers.push_back(function);
    }
  }
}

Origin PointsTo::of_variable(uint32_t address) {
  if (!storers_) index_stores();
  const uint32_t first = program_.initial_word(address);
  return gather({no_function, address}, first == 0 ? Origin() : of_constant(first),
                (*storers_)[address]);
}

}  // namespace ferry::profiler
