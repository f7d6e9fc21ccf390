#pragma once

#include <memory>

#include <krylith/result.hpp>

#include "kernels/multivector.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/core/field.hpp"
#include "solver/core/inertia.hpp"
#include "solver/core/problem.hpp"
#include "solver/core/settings.hpp"

namespace krylith {

// An approximate inverse M of a matrix. It may hold others. Calls are collective unless they are const or say
// otherwise. docs/contributing.md shows how to add one.
template <class T>
class Preconditioner {
public:
    virtual ~Preconditioner() = default;

    // Queues y = M x, or y = M^T x, for each vector. x and y are apart. Allocates nothing.
    virtual void apply(MultiVector<const T> x, MultiVector<T> y, Transpose transpose) = 0;
    // Comes before it is applied to more than one vector, and again after either of the next two. Does not
    // communicate.
    virtual void make_room(int /*vectors*/) {}
    // Comes before M^T is applied, and again after the values change. It rearranges what is there, and
    // factorises nothing. The transpose of the problem's matrix keeps its address.
    virtual void prepare_transpose(DistributedMatrix<T>& /*transposed*/) {}
    // Takes new values on the same pattern. False, and of no more use, if its analysis does not serve them.
    virtual bool refresh(const Problem<T>& problem) = 0;
    // For new values that it is kept for: whatever brings it nearer to them for the cost of a product. It may
    // lose its symmetry.
    virtual void lean_towards(const DistributedMatrix<T>& /*A*/) {}
    // While this is on, it may give up its symmetry, and M^T its exactness, to leave smaller residuals.
    virtual void favour_residuals(bool /*is_on*/) {}
    // Scales L and R, if it has found that the matrix's rows are in very unlike units. From then on it stands
    // for the inverse of L A R, so ask only in order to iterate on that. Comes before make_room().
    virtual std::optional<Rescaling> change_units() { return {}; }

    // Adds its levels, warnings and the like, which are the same on every rank.
    virtual void describe(Result& /*result*/) const {}
    // Of the matrix that it was built or refreshed for, if it has found that.
    virtual std::optional<Inertia> inertia() const { return {}; }
    // Those that it treats apart.
    virtual std::vector<Field> fields() const { return {}; }
    // The values that this rank stores for it.
    virtual GlobalIndex entries() const = 0;
    // This rank's work in a refresh, as the number of entries that a product could read for the same.
    virtual double refresh_work() const { return 0; }
    // Whether the latest refresh had to choose them, since the old ones had changed so much.
    virtual bool has_new_pivots() const { return false; }
    // False if its rounding is coarser than T's, so that GMRES has to keep what it returned.
    virtual bool is_exactly_linear() const { return true; }
    // Whether it damps all errors about alike, so that a Krylov method has no slow ones to learn.
    virtual bool gains_steadily() const { return false; }

    // The rest lets those who use it take short cuts.

    // Whether applying it costs no more than a few vector operations, with no communication.
    virtual bool is_cheap() const { return false; }
    // Its values on the device, if it is a diagonal matrix.
    virtual const T* diagonal() const { return nullptr; }
    // The same for `scale` times the matrix. Only those that are cheap have one.
    virtual std::unique_ptr<Preconditioner<float>> in_single_precision(double /*scale*/) const { return {}; }
    // y += M x. Those that are cheap need no workspace.
    virtual void add_applied(const Device& device, MultiVector<const T> x, MultiVector<T> y,
                             MultiVector<T> workspace, Transpose transpose) {
        apply(x, workspace, transpose);
        for (int k = 0; k < y.count(); ++k) add_scaled<T, T>(device, 1, workspace[k], y[k]);
    }
};

}  // namespace krylith
