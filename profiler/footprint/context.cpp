// Groups accesses by the object that they fall in.
#include "profiler/footprint/context.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "profiler/footprint/context_class.hpp"
#include "profiler/footprint/formula_text.hpp"
#include "profiler/footprint/roots.hpp"

namespace ferry::profiler {
namespace {

/// Without symbols, a variable whose end is not known is taken to be at least this long.
constexpr double least_array_size = 64;
constexpr size_t max_via_length = 60;
/// A shorter row is more likely the stride of an unrolled loop.
constexpr uint32_t least_row_length = 9;
/// Compilers of C keep this many bytes after null free of variables.
constexpr double null_reach = 1024;

std::optional<uint32_t> as_size(std::optional<double> bytes) {
  if (!bytes || *bytes <= 0 || *bytes > UINT32_MAX) return std::nullopt;
  return static_cast<uint32_t>(*bytes);
}

/// The accesses to one object.
struct Uses {
  Root root;
  bool read = false;
  bool write = false;
  bool indexed = false;    ///< Some address is not at a fixed distance from the root.
  bool unbounded = false;  ///< Some access is in neither list.
  uint32_t element_size = 0;
  uint32_t row_size = 0;
  std::vector<Polynomial> begins;
  std::vector<Polynomial> ends;

  void absorb(const Uses& other) {
    read |= other.read;
    write |= other.write;
    indexed |= other.indexed;
    unbounded |= other.unbounded;
    element_size = std::gcd(element_size, other.element_size);
    row_size = std::max(row_size, other.row_size);
    begins.insert(begins.end(), other.begins.begin(), other.begins.end());
    ends.insert(ends.end(), other.ends.begin(), other.ends.end());
  }
};

class ContextBuilder {
 public:
  ContextBuilder(FunctionProfile& function, Solver& solver, const Program& program,
                 PointsTo& points_to)
      : function_(function),
        solver_(solver),
        atoms_(solver.atoms),
        program_(program),
        points_to_(points_to),
        roots_(program, solver.atoms, function.index) {}

  void build(const FootprintWalker& walker) {
    for (const Access& access : walker.memory().accesses()) {
      for (const Access& one : roots_.cases(access)) add(one);
    }
    if (walker.allocates()) add_allocator();
    join_unnamed_neighbours();
    std::vector<ContextPart> parts;
    bool complete = walker.saw_everything();
    complete &= objects_.size() <= profile_limits::objects;
    drop_surplus_variables();
    for (const auto& [key, uses] : objects_) {
      complete &= uses.root.kind != Root::Kind::unknown;
      if (parts.size() < profile_limits::objects) parts.push_back(describe(uses));
    }
    function_.context_class = classify(parts, program_.module.type_of(function_.index));
    function_.complete = complete;
    for (const Area area : areas) {
      for (const ContextPart& part : parts) {
        if (part.object.area == area) function_.objects.push_back(part.object);
      }
    }
  }

 private:
  using Key = std::tuple<Root::Kind, AtomId, uint32_t>;

  Uses& uses_of(Root root) {
    if (root.kind == Root::Kind::allocation) root.atom = no_atom;
    if (const Variable* variable = program_.facts.variable_at(root.address)) {
      root.address = variable->address;
    } else if (root.kind == Root::Kind::unknown) {
      root.address = 0;
    }
    Uses& uses = objects_[{root.kind, root.atom, root.address}];
    uses.root = root;
    return uses;
  }

  /// The step of the outer loop, if two loops step through the address.
  uint32_t row_size(const Polynomial& address) const {
    std::vector<double> steps;
    for (const Term& term : address.terms()) {
      if (atoms_[term.single()].kind == Atom::Kind::counter) steps.push_back(term.coefficient);
    }
    const bool has_rows = steps.size() == 2 && steps[1] > 2 * steps[0] && steps[0] > 0;
    return has_rows ? as_size(steps[1]).value_or(0) : 0;
  }

  /// A callee that is given null, such as for a result that is not wanted, does not follow it.
  bool is_through_null(const Root& root) const {
    std::optional<double> address;
    if (root.kind == Root::Kind::fixed) address = root.address;
    for (AtomId id = root.atom; atoms_[id].operation == Operation::load32;) {
      address = atoms_[id].operands[0].as_constant();
      id = atoms_[id].operands[0].leading();
    }
    return program_.c_stack && address && *address >= 0 && *address < null_reach &&
           !program_.is_static(static_cast<int64_t>(*address));
  }

  void add(const Access& access) {
    const double size = access.bulk ? 0 : access.size.constant_part();
    Root root = roots_.root(access.address, size);
    if (root.kind == Root::Kind::frame || is_through_null(root)) return;
    const bool has_address = root.kind == Root::Kind::fixed || root.kind == Root::Kind::pointer;
    const std::optional<Extent> extent = has_address ? extent_of(solver_, access) : std::nullopt;
    if (extent && root.kind == Root::Kind::fixed && program_.facts.variables.empty()) {
      root.address = as_size(extent->begin.as_constant()).value_or(root.address);
    }
    Uses one;
    (access.write ? one.write : one.read) = true;
    const Polynomial base = root.kind == Root::Kind::pointer ? Polynomial::of(root.atom) : 0;
    one.indexed = !(access.address - base).as_constant() || !access.size.as_constant();
    one.element_size = as_size(size).value_or(0);
    one.row_size = row_size(access.address);
    one.unbounded = !extent;
    if (extent) {
      one.begins = {extent->begin};
      one.ends = {extent->end};
    }
    uses_of(root).absorb(one);
  }

  void add_allocator() {
    Uses& heap = uses_of({Root::Kind::allocation});
    heap.read = heap.write = heap.unbounded = true;
  }

  void join_unnamed_neighbours() {
    const auto is_unnamed = [&](const Uses& uses) {
      return uses.root.kind == Root::Kind::fixed && !program_.facts.variable_at(uses.root.address);
    };
    Uses* open = nullptr;
    double end = 0;
    for (auto entry = objects_.begin(); entry != objects_.end();) {
      Uses& uses = entry->second;
      const bool touches = open && uses.root.address < end;
      if (!touches) end = 0;
      if (uses.unbounded) end = std::max(end, uses.root.address + least_array_size);
      for (const Polynomial& last : uses.ends) {
        end = std::max(end, last.as_constant().value_or(uses.root.address + least_array_size));
      }
      if (is_unnamed(uses) && touches) {
        open->absorb(uses);
        entry = objects_.erase(entry);
      } else {
        open = is_unnamed(uses) ? &uses : nullptr;
        ++entry;
      }
    }
  }

  /// A library's many small variables must not crowd out the arrays that a call works on.
  void drop_surplus_variables() {
    std::multimap<uint32_t, Key> by_size;
    for (const auto& [key, uses] : objects_) {
      const Variable* variable = program_.facts.variable_at(uses.root.address);
      if (uses.root.kind == Root::Kind::fixed) {
        by_size.emplace(variable ? variable->size : uses.indexed * UINT32_MAX, key);
      }
    }
    for (const auto& [size, key] : by_size) {
      if (objects_.size() > profile_limits::objects) objects_.erase(key);
    }
  }

  /// Such as `query`, or `[list + 4]` for the pointer that lies there.
  std::string pointer_name(AtomId atom) const {
    const std::optional<double> from = atoms_[atom].operands[0].as_constant();
    if (atoms_[atom].operation == Operation::load32 && as_size(from)) {
      const Variable* variable = program_.facts.variable_at(*as_size(from));
      if (variable && variable->address == *from) return variable->name;
      if (variable) return fmt::format("[{} + {}]", variable->name, *from - variable->address);
    }
    const std::string name = to_text(atoms_.expression(Polynomial::of(atom)), function_);
    return name.size() <= max_via_length ? name : "a chain of pointers";
  }

  Origin origin_of(AtomId atom) {
    if (const auto parameter = roots_.parameter(atom))
      return points_to_.of_parameter(function_.index, *parameter);
    const std::optional<uint32_t> variable = as_size(atoms_[atom].operands[0].as_constant());
    return variable ? points_to_.of_variable(*variable) : Origin{{Area::heap}, {}, {}, {}};
  }

  /// With each argument that every caller gives the same value replaced by that.
  std::optional<double> in_every_call(const Expression& formula) {
    std::vector<Value> arguments(program_.module.type_of(function_.index).parameters.size());
    for (const Expression::Step& step : formula.steps()) {
      if (step.operation != Operation::argument && step.operation != Operation::argument64)
        continue;
      const auto index = static_cast<uint32_t>(step.number);
      const std::optional<int64_t> constant =
          points_to_.of_parameter(function_.index, index).constant;
      if (!constant) return std::nullopt;
      arguments[index] = Value::of(*constant);
    }
    return formula.evaluate({arguments, {}});
  }

  void place_in_variable(ContextObject& object, uint32_t address, Shape& shape) const {
    object.offset = address;
    const Variable* variable = program_.facts.variable_at(address);
    if (!variable) return;
    object.symbol = variable->name;
    object.offset = variable->address;
    object.size = variable->size;
    if (variable->shape.element_size != 0) shape = variable->shape;
  }

  void set_range(ContextObject& object, const Uses& uses) {
    const bool is_fixed = uses.root.kind == Root::Kind::fixed;
    const Polynomial base = is_fixed ? Polynomial(*object.offset) : Polynomial::of(uses.root.atom);
    object.address = atoms_.expression(base);
    if (is_fixed && object.size) object.extent = Expression::constant(*object.size);
    if (uses.begins.empty() || (uses.unbounded && object.size)) return;

    std::vector<Polynomial> begins = uses.begins;
    if (uses.unbounded) begins.push_back(base);
    Polynomial begin = solver_.minimum(std::move(begins));
    Polynomial end = solver_.maximum(uses.ends);
    if (is_fixed && object.size) {
      // By C's rules it stays in its variable.
      const double last = static_cast<double>(*object.offset) + *object.size;
      if (begin.as_constant())
        begin = std::clamp<double>(begin.constant_part(), *object.offset, last);
      if (end.as_constant()) end = std::clamp<double>(end.constant_part(), *object.offset, last);
    }
    const Expression address = atoms_.expression(begin);
    if (address.empty() || (uses.unbounded && (end - begin).as_constant())) return;
    object.address = address;
    object.extent = atoms_.expression(end - begin);
    if (!object.size && !uses.unbounded)
      object.size = as_size(in_every_call(atoms_.expression(end - base)));
  }

  static void set_shape(ContextObject& object, const Uses& uses, Shape shape) {
    const bool is_typed = shape.element_size > 1 || !shape.dimensions.empty();
    if (!is_typed) shape.element_size = std::max(uses.element_size, 1U);
    if (shape.dimensions.empty() &&
        (uses.indexed || (!is_typed && object.size > 2 * shape.element_size))) {
      const bool has_rows = uses.row_size % shape.element_size == 0 &&
                            uses.row_size / shape.element_size >= least_row_length &&
                            object.size.value_or(0) % uses.row_size == 0;
      shape.dimensions = {0};
      if (has_rows) shape.dimensions.push_back(uses.row_size / shape.element_size);
    }
    if (!shape.dimensions.empty() && shape.dimensions[0] == 0 && object.size) {
      double row = shape.element_size;
      for (const uint32_t length : std::span(shape.dimensions).subspan(1)) row *= length;
      shape.dimensions[0] = as_size(std::ceil(*object.size / row)).value_or(0);
    }
    object.element_size = std::max(shape.element_size, 1U);
    object.dimensions = std::move(shape.dimensions);
  }

  ContextPart describe(const Uses& uses) {
    const Root& root = uses.root;
    ContextPart part;
    ContextObject& object = part.object;
    object.read = uses.read;
    object.write = uses.write;
    Shape shape;
    if (root.atom != no_atom) object.via = pointer_name(root.atom);
    if (root.kind == Root::Kind::fixed) {
      object.area = Area::constant_pool;
      place_in_variable(object, root.address, shape);
      part.route = ContextPart::Route::direct;
    } else if (root.kind == Root::Kind::pointer) {
      const Origin origin = origin_of(root.atom);
      if (const ParameterFacts* known = roots_.parameter_facts(root.atom)) shape = known->shape;
      if (origin.areas.size() == 1) object.area = *origin.areas.begin();
      part.in_several_areas = origin.areas.size() > 1;
      object.size = origin.size;
      if (origin.address) place_in_variable(object, *origin.address, shape);
      part.route =
          roots_.parameter(root.atom) ? ContextPart::Route::parameter : ContextPart::Route::pointer;
      part.pointer_address = as_size(atoms_[root.atom].operands[0].as_constant());
    } else {
      object.symbol = root.kind == Root::Kind::allocation ? "(new allocations)" : "(linked data)";
      if (const Variable* from = program_.facts.variable_at(root.address)) object.via = from->name;
      object.element_size = std::max(uses.element_size, 1U);
      return part;
    }
    set_range(object, uses);
    set_shape(object, uses, std::move(shape));
    part.is_array = uses.indexed || (root.kind == Root::Kind::fixed && !object.dimensions.empty());
    return part;
  }

  FunctionProfile& function_;
  Solver& solver_;
  Atoms& atoms_;
  const Program& program_;
  PointsTo& points_to_;
  RootFinder roots_;
  std::map<Key, Uses> objects_;
};

}  // namespace

void describe_context(FunctionProfile& function, const FootprintWalker& walker, Solver& solver,
                      const Program& program, PointsTo& points_to) {
  ContextBuilder(function, solver, program, points_to).build(walker);
}

}  // namespace ferry::profiler
