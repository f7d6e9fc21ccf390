#include "solver/matrix/index_set.hpp"

#include <utility>

#include "kernels/portable/vectors.hpp"

namespace krylith {

IndexSet::IndexSet(const Communicator& comm, const Device& device, Array<Index> numbers)
    : device_(device),
      numbers_(std::make_shared<const Array<Index>>(std::move(numbers))),
      partition_(Partition::of_counts(comm, std::ssize(*numbers_))) {}

void IndexSet::restrict(MultiVector<const double> whole, MultiVector<double> part) const {
    gather_all(device_, numbers(), whole, nullptr, part);
}

void IndexSet::prolong(MultiVector<const double> part, MultiVector<double> whole) const {
    scatter_all(device_, numbers(), part, whole);
}

}  // namespace krylith
