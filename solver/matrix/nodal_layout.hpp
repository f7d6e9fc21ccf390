#pragma once

#include <array>

#include "solver/matrix/distributed_matrix.hpp"

// Fields that all live on the same nodes or cells, as a sample of rows shows them. Collective.
namespace krylith {

inline constexpr int most_fields = 16;

struct NodalLayout {
    int fields = 1;
    GlobalIndex nodes = 0;
    bool is_by_field = false;  // or else by node

    GlobalIndex row(GlobalIndex node, int field) const {
        return is_by_field ? field * nodes + node : node * fields + field;
    }
    GlobalIndex node_of(GlobalIndex row) const { return is_by_field ? row % nodes : row / fields; }
    int field_of(GlobalIndex row) const { return static_cast<int>(is_by_field ? row / nodes : row % fields); }
};

// Fields that are coupled to each other, and whose rows at a node reach the same nodes, and the fewest. With
// `allows_rest`, rows by node may be followed by a few that belong to none.
NodalLayout find_layout(const DistributedMatrix<double>& A, bool allows_rest = false);

// Whether it is such a layout.
bool fits_layout(const DistributedMatrix<double>& A, const NodalLayout& layout);

// How one field's equations depend on another's unknowns, at most nodes. Only the size has units.
struct FieldBlock {
    double size = 0;         // of a row
    bool reaches = false;    // other nodes
    bool conserves = false;  // the entry of the row's own node balances the others
    bool diffuses =
        false;  // that entry opposes them, and neighbours depend on each other alike, unlike upwinding
    bool is_elliptic = false;  // it does both
};
using FieldBlocks = std::array<std::array<FieldBlock, most_fields>, most_fields>;

FieldBlocks examine_blocks(const DistributedMatrix<double>& A, const NodalLayout& layout);

}  // namespace krylith
