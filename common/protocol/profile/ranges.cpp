// Lists of byte ranges.
#include "common/protocol/profile/ranges.hpp"

#include <algorithm>

namespace ferry {

std::vector<Range> disjoint_ranges(std::span<const Range> ranges, uint64_t limit) {
  struct Edge {
    uint64_t position;
    int readers;
    int writers;
  };
  std::vector<Edge> edges;
  edges.reserve(2 * ranges.size());
  for (const Range& range : ranges) {
    edges.push_back({std::min<uint64_t>(range.offset, limit), range.read, range.write});
    edges.push_back({std::min(range.end(), limit), -int{range.read}, -int{range.write}});
  }
  std::ranges::sort(edges, {}, &Edge::position);

  std::vector<Range> result;
  Edge open{};
  for (const Edge& edge : edges) {
    if (edge.position > open.position && open.readers + open.writers > 0) {
      const Range piece{static_cast<uint32_t>(open.position),
                        static_cast<uint32_t>(edge.position - open.position), open.readers > 0,
                        open.writers > 0};
      Range* last = result.empty() ? nullptr : &result.back();
      if (last && last->end() == piece.offset && last->read == piece.read &&
          last->write == piece.write && piece.end() - last->offset <= UINT32_MAX) {
        last->size += piece.size;
      } else {
        result.push_back(piece);
      }
    }
    open = {edge.position, open.readers + edge.readers, open.writers + edge.writers};
  }
  return result;
}

}  // namespace ferry
