#include "solver/precond/block_jacobi.hpp"

#include "solver/errors.hpp"

namespace krylith {

template <class T>
BlockJacobi<T>::BlockJacobi(const DistributedMatrix<double>& A, int block_size)
    : device_(A.device()),
      blocks_{A.rows().first(), A.rows().count(), block_size},
      inverse_(device_, std::size_t(blocks_.rows) * block_size) {
    BlockJacobi::refresh(A, 0);
}

template <class T>
bool BlockJacobi<T>::refresh(const DistributedMatrix<double>& A, double) {
    this->warnings.clear();
    const Occurrences singular =
        A.comm().merged(invert_diagonal_blocks<T>(device_, A.local(), blocks_, Damping::none, inverse_));
    if (!singular) return true;
    const std::string more = like_more(singular.count);
    this->warnings.push_back(
        blocks_.size == 1
            ? fmt::format("row {} has a zero diagonal{}; Jacobi takes it as 1", singular.first + 1, more)
            : fmt::format("the diagonal block at row {} is singular{}; block Jacobi uses its diagonal alone",
                          singular.first + 1, more));
    return true;
}

template class BlockJacobi<double>;

}  // namespace krylith
