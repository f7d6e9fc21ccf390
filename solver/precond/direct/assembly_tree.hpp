#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "kernels/fronts/flops.hpp"
#include "solver/matrix/host_matrix.hpp"

// The analysis for a multifrontal factorisation, which works on the pattern of A + A^T.
namespace krylith {

struct CompressedGraph;

// A GPU goes level by level and has operations to spare, so it wants a shallow tree of larger fronts.
enum class TreeShape { least_work, shallow };

// An order of elimination, cut into fronts. Each front eliminates consecutive unknowns, and passes what it
// leaves of its border to its parent. Fronts are in postorder, so every subtree is a range that ends in its
// root.
struct AssemblyTree {
    std::vector<Index> order;           // order[k] is the matrix's own number for unknown k
    std::vector<Index> first_pivot{0};  // of each front, and then the number of unknowns
    std::vector<Index> parent;          // -1 for a root
    std::vector<std::int64_t> border_start{0};
    std::vector<Index> border;  // the later unknowns that each front reaches, rising; see list_borders
    std::shared_ptr<const CompressedGraph> graph;  // until the borders are listed

    Index fronts() const { return static_cast<Index>(parent.size()); }
    Index pivots_of(Index front) const { return first_pivot[front + 1] - first_pivot[front]; }
    Index border_size(Index front) const {
        return static_cast<Index>(border_start[front + 1] - border_start[front]);
    }
    std::span<const Index> border_of(Index front) const {
        return {border.data() + border_start[front], static_cast<std::size_t>(border_size(front))};
    }

    // Of L and U together, if no pivot is delayed.
    double entries_of(Index front) const {
        return 1.0 * pivots_of(front) * (pivots_of(front) + 2.0 * border_size(front));
    }
    double flops_of(Index front) const {
        return fronts::elimination_flops(pivots_of(front), border_size(front));
    }
};

// Fills in all but `border`, whose sizes are enough to forecast the cost. If there are `partners`, each
// unknown shares a front with the one that it names, which names it in turn. The result does not depend on
// `threads`.
AssemblyTree analyse_fronts(const HostMatrix& A, int threads, std::span<const Index> partners = {},
                            TreeShape shape = TreeShape::least_work);
void list_borders(int threads, AssemblyTree& tree);

}  // namespace krylith
