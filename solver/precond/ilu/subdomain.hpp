#pragma once

#include <optional>
#include <span>
#include <vector>

#include "solver/core/problem.hpp"
#include "solver/matrix/system.hpp"

namespace krylith {

// An overlap would make the preconditioner unsymmetric.
inline int overlap_for(const Problem<double>& problem) {
    return problem.wants_symmetry() ? 0 : problem.options.overlap;
}

// For factors that are the same at any scaling: only the norm that GMRES minimises may need one.
inline bool rows_need_scaling(const Diagonal& diagonal) {
    return diagonal.row_power > 0 && diagonal.spread > 1e4;
}

// A rank's rows and `overlap` layers of its neighbours', as a square system of their own: what
// restricted additive Schwarz solves. Making one is collective, and so are restrict(),
// prepare_transpose() and add_to_owners().
class Subdomain {
public:
    Subdomain(const DistributedMatrix<double>& A, int overlap, int block_size);

    CsrView<double> matrix() const { return is_whole_share() ? share_ : matrix_.view(); }
    // order[k] is the present number of new row and column k.
    void reorder(const std::vector<Index>& order);
    void release_matrix() { matrix_ = {}; }

    // For up to `count` vectors at once. Does not communicate.
    void make_room(int count);

    // The subdomain's part of x, which this rank's share belongs to.
    MultiVector<const double> restrict(MultiVector<const double> x);
    // Where the subdomain's solution goes, so that keep_own() can leave this rank's share of it in y.
    MultiVector<double> solution(MultiVector<double> y) {
        return is_whole_share() ? y : solution_.first(y.count());
    }
    void keep_own(MultiVector<double> y);

    // Allocates what add_to_owners() needs, once.
    void prepare_transpose();
    // The transpose of keep_own(): this rank's share, with zeros in the overlap.
    MultiVector<const double> pad_own(MultiVector<const double> x);
    // The transpose of restrict(): as keep_own(), plus what other ranks found for these rows, in rank order.
    void add_to_owners(MultiVector<double> y);

private:
    bool is_whole_share() const { return source_.empty(); }
    void build(const DistributedMatrix<double>& A, const std::vector<GlobalIndex>& extra,
               const RowBlock& rows);
    void set_source(Array<Index> source);

    Communicator comm_;
    Device device_;
    Partition owners_;
    CsrView<double> share_;
    Csr<double> matrix_;
    std::shared_ptr<const HaloPlan> overlap_;
    std::optional<HaloExchange<double>> exchange_;
    Array<Index> source_;  // each row's place in the share followed by the overlap; empty if it is the share
    Array<Index> place_;   // the inverse
    int room_ = 1;
    MultiArray<double> rhs_, solution_;
    std::optional<DistributedMatrix<double>> to_owners_;  // adds all the ranks' overlaps into the shares
    MultiArray<double> overlap_values_;
};

}  // namespace krylith
