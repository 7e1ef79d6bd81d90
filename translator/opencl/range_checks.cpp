#include "translator/opencl/range_checks.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "common/ir/counted_loops.hpp"

namespace ferry::opencl {
namespace {

using ir::NodeId;

/// Accesses further apart than this are probably in different arrays.
constexpr int64_t max_gap = 1024;
/// Keeps the sums of distances and offsets within 32 bits.
constexpr int64_t max_distance = 1 << 30;

struct Member {
  NodeId access = 0;
  int64_t distance = 0;
  int64_t place = 0;  ///< The distance plus the access's own offset.
  int64_t size = 0;
  int64_t alignment = 0;
};

/// What the accesses under one check have in common.
struct Kind {
  Origin origin = Origin::shared;
  bool writes = false;
  bool after_test = false;
  auto operator<=>(const Kind&) const = default;
};

/// The lowest address operand of a stream, which is `shift` from the stream's first.
struct Walk {
  NodeId base = 0;
  NodeId stride = 0;
  NodeId cursor = 0;
  int64_t shift = 0;
};

class LoopRewriter {
 public:
  LoopRewriter(ir::Function& function, std::vector<Origin>& spaces, const ir::CountedLoop& loop)
      : function_(function), spaces_(spaces), loop_(loop), emit_(function, loop.entry) {}

  void rewrite(const ir::Stream& stream) {
    std::map<Kind, std::vector<Member>> kinds = classify(stream);
    if (kinds.empty()) return;
    // With one cursor for all, the compiler can see which accesses overlap.
    Walk walk{.stride = stream.stride, .shift = max_distance};
    for (const auto& [kind, members] : kinds) {
      for (const Member& member : members) walk.shift = std::min(walk.shift, member.distance);
    }
    walk.base = emit_(Opcode::i32_add, {stream.first, number(walk.shift)});
    walk.cursor = add_cursor(walk.base, walk.stride);
    spaces_.resize(function_.nodes.size(), Origin::shared);
    spaces_[walk.cursor] = kinds.begin()->first.origin;

    for (auto& [kind, members] : kinds) {
      if (kind.origin != spaces_[walk.cursor]) continue;
      std::ranges::sort(members, {}, &Member::place);
      for (auto first = members.begin(); first != members.end();) {
        auto end = first + 1;
        while (end != members.end() && end->place - std::prev(end)->place <= max_gap) ++end;
        hoist(walk, kind, {first, end});
        first = end;
      }
    }
  }

 private:
  std::map<Kind, std::vector<Member>> classify(const ir::Stream& stream) const {
    std::map<Kind, std::vector<Member>> kinds;
    for (const ir::Stream::Member& member : stream.members) {
      const ir::Node& node = function_[member.access];
      const Origin origin = spaces_[node.operands[0]];
      const bool is_checked = function_[node.operands[0]].type == ValueType::i64;
      if (is_checked || !member.always || (origin != Origin::shared && origin != Origin::own) ||
          std::abs(int64_t{member.distance}) > max_distance || node.offset > max_distance) {
        continue;
      }
      kinds[{origin, info(node.opcode).is_store(), member.after_test}].push_back(
          {member.access, member.distance, int64_t{member.distance} + node.offset,
           info(node.opcode).access_size, int64_t{1} << node.alignment});
    }
    return kinds;
  }

  NodeId number(int64_t value) { return emit_.constant(ValueType::i32, value); }

  /// `members` are in order of place.
  void hoist(const Walk& walk, const Kind& kind, std::vector<Member> members) {
    const Member strictest = std::ranges::max(members, {}, &Member::alignment);
    std::erase_if(members, [&](const Member& member) {
      return (member.place - strictest.place) % member.alignment != 0;
    });
    const int64_t shift = walk.shift;
    int64_t end = 0;
    for (const Member& member : members) end = std::max(end, member.place + member.size - shift);

    const NodeId count =
        emit_(Opcode::i64_add, {loop_.last, emit_.constant(ValueType::i64, !kind.after_test)});
    append(loop_.entry,
           {.opcode = Opcode::call,
            .index = stream_check,
            .operands = {number(space_of(kind.origin)), number(kind.writes), loop_.irregular, count,
                         walk.base, walk.stride, number(members.front().place - shift), number(end),
                         number(strictest.place - shift), number(strictest.alignment)}});
    for (const Member& member : members) {
      ir::Node& node = function_.nodes[member.access];
      node.operands[0] = walk.cursor;
      node.offset = static_cast<uint32_t>(member.place - shift);
    }
  }

  /// An address of 64 bits, which a compiler can step as a pointer because it never wraps.
  NodeId add_cursor(NodeId base, NodeId stride) {
    const NodeId start = emit_(Opcode::i64_extend_i32_u, {base});
    const NodeId step = emit_(Opcode::i64_extend_i32_s, {stride});
    const NodeId cursor =
        function_.add({.kind = ir::Kind::phi, .type = ValueType::i64, .block = loop_.header});
    const NodeId next =
        append(loop_.latch,
               {.opcode = Opcode::i64_add, .type = ValueType::i64, .operands = {cursor, step}});
    function_.blocks[loop_.header].phis.push_back(cursor);
    function_.blocks[loop_.entry].edges[0].arguments.push_back(start);
    std::ranges::find(function_.blocks[loop_.latch].edges, loop_.header, &ir::Edge::target)
        ->arguments.push_back(next);
    return cursor;
  }

  NodeId append(ir::BlockId block, ir::Node node) {
    node.block = block;
    return function_.blocks[block].nodes.emplace_back(function_.add(std::move(node)));
  }

  ir::Function& function_;
  std::vector<Origin>& spaces_;
  const ir::CountedLoop& loop_;
  ir::Emitter emit_;
};

}  // namespace

void hoist_range_checks(ir::Function& function, std::vector<Origin>& spaces) {
  for (const ir::CountedLoop& loop : ir::find_counted_loops(function)) {
    if (!loop.sole_exit) continue;
    LoopRewriter rewriter(function, spaces, loop);
    for (const ir::Stream& stream : loop.streams) rewriter.rewrite(stream);
  }
  spaces.resize(function.nodes.size(), Origin::shared);
  ir::remove_dead_code(function);
}

}  // namespace ferry::opencl
