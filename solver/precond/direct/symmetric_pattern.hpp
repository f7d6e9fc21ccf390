#pragma once

#include <span>
#include <vector>

#include "solver/matrix/host_matrix.hpp"
#include "solver/precond/direct/job_pool.hpp"
#include "solver/precond/direct/unfilled_vector.hpp"

namespace krylith {

// The pattern of A + A^T, as A, which it does not copy, and the entries that only A^T has.
class SymmetricPattern {
public:
    SymmetricPattern(const HostMatrix& A, JobPool& pool);

    Index rows() const { return A_.rows(); }
    double entries() const { return 1.0 * A_.entries() + start_.back(); }
    // Both rise, and they have no column in common.
    std::span<const Index> stored(Index i) const {
        return {A_.column.data() + A_.row_start[i], A_.column.data() + A_.row_start[i + 1]};
    }
    std::span<const Index> mirrored(Index i) const {
        return {mirrored_.data() + start_[i], mirrored_.data() + start_[i + 1]};
    }
    Index length_of(Index i) const { return static_cast<Index>(stored(i).size() + mirrored(i).size()); }

    // In rising order.
    template <class Visit>
    void for_each_column(Index i, const Visit& visit) const {
        const Index *own = stored(i).data(), *const end = own + stored(i).size();
        for (const Index j : mirrored(i)) {
            while (own != end && *own < j) visit(*own++);
            visit(j);
        }
        while (own != end) visit(*own++);
    }

private:
    const HostMatrix& A_;
    std::vector<Index> start_;
    UnfilledVector<Index> mirrored_;
};

}  // namespace krylith
