#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/types.hpp"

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

    std::vector<std::string> warnings;  // the same on every rank
};

}  // namespace krylith
