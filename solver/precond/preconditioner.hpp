#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include <krylith/result.hpp>

#include "solver/matrix/distributed_matrix.hpp"

namespace krylith {

// An approximate inverse of a matrix.
template <class T>
class Preconditioner {
public:
    virtual ~Preconditioner() = default;

    // Queues y = M x. Collective, and allocates nothing.
    virtual void apply(std::span<const T> x, std::span<T> y) = 0;
    // The values that this rank stores for it.
    virtual GlobalIndex entries() const = 0;
    // Whether applying it costs no more than a few vector operations, with no communication.
    virtual bool is_cheap() const { return false; }
    // False if its rounding is coarser than T's, so that GMRES has to keep what it returned.
    virtual bool is_exactly_linear() const { return true; }
    // Its values on the device, if it is a diagonal matrix.
    virtual const T* diagonal() const { return nullptr; }
    // The same for `scale` times the matrix. Only those that are cheap have one.
    virtual std::unique_ptr<Preconditioner<float>> in_single_precision(double /*scale*/) const { return {}; }
    virtual std::vector<LevelSize> levels() const { return {}; }
    // Takes new values on the same pattern, unless its analysis does not serve them. Collective.
    virtual bool refresh(const DistributedMatrix<double>& /*A*/, double /*largest_entry*/) { return false; }
    // Whether the latest refresh had to choose them, since the old ones had changed so much.
    virtual bool has_new_pivots() const { return false; }
    // This rank's work in a refresh, as the number of entries that a product could read for the same.
    virtual double refresh_work() const { return 0; }

    std::vector<std::string> warnings;  // the same on every rank
};

}  // namespace krylith
