#pragma once

#include <optional>
#include <span>
#include <vector>

#include "solver/matrix/distributed_matrix.hpp"
#include "solver/matrix/system.hpp"

namespace krylith {

// A rank's rows and `overlap` layers of its neighbours', as a square system of their own: what
// restricted additive Schwarz solves. Making one is collective, and so is restrict().
class Subdomain {
public:
    Subdomain(const DistributedMatrix<double>& A, int overlap, int block_size);

    CsrView<double> matrix() const { return is_whole_share() ? share_ : matrix_.view(); }
    // order[k] is the present number of new row and column k.
    void reorder(const std::vector<Index>& order);
    void release_matrix() { matrix_ = {}; }

    // The subdomain's part of x, which this rank's share belongs to.
    std::span<const double> restrict(std::span<const double> x);
    // Where the subdomain's solution goes, so that keep_own() can leave this rank's share of it in y.
    std::span<double> solution(std::span<double> y) {
        return is_whole_share() ? y : std::span<double>(solution_);
    }
    void keep_own(std::span<double> y) const;

private:
    bool is_whole_share() const { return source_.empty(); }
    void build(const DistributedMatrix<double>& A, const std::vector<GlobalIndex>& extra,
               const RowBlock& rows);
    void set_source(Array<Index> source);

    Device device_;
    CsrView<double> share_;
    Csr<double> matrix_;
    std::optional<HaloExchange<double>> exchange_;
    Array<Index> source_;  // each row's place in the share followed by the overlap; empty if it is the share
    Array<Index> place_;   // the inverse
    Array<double> rhs_, solution_;
};

}  // namespace krylith
