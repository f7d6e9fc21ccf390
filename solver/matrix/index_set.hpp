#pragma once

#include <memory>
#include <span>

#include "kernels/multivector.hpp"
#include "solver/comm/partition.hpp"

namespace krylith {

// Some of the rows or columns of a distributed matrix, numbered anew in the same order. Each stays on its
// rank, and a rank may have none. Copies share the numbers.
class IndexSet {
public:
    // `numbers` are on the device, count from the start of this rank's share, and rise. Collective.
    IndexSet(const Communicator& comm, const Device& device, Array<Index> numbers);

    std::span<const Index> numbers() const { return *numbers_; }
    // Of the new numbers.
    const Partition& partition() const { return partition_; }

    // part = the set's entries of `whole`
    void restrict(MultiVector<const double> whole, MultiVector<double> part) const;
    // The other way. The other entries of `whole` stay as they are.
    void prolong(MultiVector<const double> part, MultiVector<double> whole) const;

private:
    Device device_;
    std::shared_ptr<const Array<Index>> numbers_;
    Partition partition_;
};

}  // namespace krylith
