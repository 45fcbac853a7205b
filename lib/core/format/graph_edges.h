// The ids of graph nodes, and the table of edges between them.
#pragma once

#include <cstdint>
#include <vector>

#include "core/format/records.h"

namespace gpuscope::format {

// A node's id is its graph's id, followed by 32 bits that give its position in the graph.
inline uint32_t GraphOfNode(uint64_t node) { return static_cast<uint32_t>(node >> 32); }
inline uint32_t PositionOfNode(uint64_t node) { return static_cast<uint32_t>(node); }
inline uint64_t NodeAt(uint32_t graph, uint32_t position) {
  return uint64_t{graph} << 32 | position;
}

// Sorts by node, then by predecessor, and removes duplicates.
void SortEdges(std::vector<GraphEdge>& edges);

// The edges of the graphs that have a node among `operations`, sorted.
std::vector<GraphEdge> EdgesOfOperations(const std::vector<GraphEdge>& edges,
                                         const std::vector<Operation>& operations);

}  // namespace gpuscope::format
