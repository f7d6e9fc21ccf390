#pragma once

#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "solver/core/field.hpp"
#include "solver/matrix/distributed_matrix.hpp"
#include "solver/matrix/index_set.hpp"

// The fields of a coupled system, from its matrix alone. docs/fields.md gives the rules. Arrays are on the
// device, with a value for each of the rank's rows. Every call is collective.
namespace krylith {

// [F G; D C], in any order of rows.
struct SaddlePoint {
    Array<double> sides;  // 1 for the rows of [D C]
    IndexSet primary, constraints;
    // Whether F's rows sum to about zero, so that it needs multigrid.
    bool is_elliptic = false;
    // Of F's rows, if it is elliptic and has components that are coupled.
    std::optional<Array<double>> components;
    // F, without what couples those components. It is left here for whoever builds on it.
    std::optional<DistributedMatrix<double>> F;
};

// F for the present values, likewise.
DistributedMatrix<double> primary_block(DistributedMatrix<double>& A, const SaddlePoint& split);

// Fields that all have one unknown at each node.
struct NodalFields {
    int count = 0;
    // Where each equation and each unknown goes if they are ordered by node, with each equation at the place
    // of the unknown that it is about; and scales, one for each field, which put them all in like units.
    Array<double> row_place, column_place, row_scale, column_scale;
    Partition by_node;            // of those places, in whole nodes
    bool moves_rows = false;      // or else row_place and by_node are as A has them
    double spread = 1;            // of the rows' scales
    std::optional<int> pressure;  // the one elliptic field, if the others are carried along by it
};

// A in those places and units.
DistributedMatrix<double> in_nodal_order(DistributedMatrix<double>& A, const NodalFields& fields);
// The matrix that takes a vector of A's rows to these places, times these scales.
DistributedMatrix<double> placing(const DistributedMatrix<double>& A, const Partition& to,
                                  std::span<const double> place, std::span<const double> scale);
// The inverses of the diagonal blocks of a matrix in nodal order. One row of each may be scaled so that its
// magnitudes add up to 1.
DistributedMatrix<double> inverse_of_nodes(const DistributedMatrix<double>& A, int size,
                                           std::optional<int> normalised);

struct Fields {
    std::variant<std::monostate, SaddlePoint, NodalFields> split;
    std::vector<Field> list;  // empty if there is no split
};

// `hint` is from numbered_fields. Blocks of more unknowns than there may be fields are left whole.
Fields find_fields(DistributedMatrix<double>& A, int block_size = 1,
                   std::optional<std::span<const double>> hint = {});

// A user's labels, on the host, numbered from 0 with no gaps. Throws an input error unless they are whole
// numbers, one for each row.
Array<double> numbered_fields(const DistributedMatrix<double>& A, std::span<const double> labels);

}  // namespace krylith
