#pragma once

#include <optional>

#include "kernels/types.hpp"
#include "solver/matrix/diagonal.hpp"
#include "solver/matrix/graph_shape.hpp"

// All of this folder works on plain figures that are the same on every rank.
namespace krylith {

struct Resources {
    bool has_gpu = false;
    int ranks = 1, threads = 1;  // the latter on each rank
    // The user is told before long work begins, and can stop it.
    bool announces_long_work = false;
};

struct MatrixFacts {
    GlobalIndex rows = 0, entries = 0;
    int block_size = 1;
    Diagonal diagonal;
    bool can_gather = true;  // onto one rank
    std::optional<GraphShape> shape;
    Resources resources;
    bool is_complex = false;
    bool has_independent_blocks = false;  // many, none of which is cut by a rank's edge
    // Of a complex matrix's Rotation, which multigrid is built for. All else here is of its real form.
    std::optional<Diagonal> rotated_diagonal;
};

}  // namespace krylith
