#pragma once

#include "kernels/portable/block_diagonal.hpp"
#include "solver/matrix/distributed_matrix.hpp"
#include "solver/precond/preconditioner.hpp"

namespace krylith {

// The inverse of the diagonal blocks. With blocks of 1 it is Jacobi's.
template <class T>
class BlockJacobi : public Preconditioner<T> {
public:
    BlockJacobi(const DistributedMatrix<double>& A, int block_size);

    void apply(std::span<const T> x, std::span<T> y) override {
        multiply_blocks<T>(device_, blocks_, inverse_, x, y);
    }
    GlobalIndex entries() const override { return static_cast<GlobalIndex>(inverse_.size()); }
    bool is_cheap() const override { return true; }
    bool refresh(const DistributedMatrix<double>& A, double largest_entry) override;
    double refresh_work() const override { return 1.0 * static_cast<double>(entries()) * blocks_.size; }

private:
    Device device_;
    BlockRows blocks_;
    Array<T> inverse_;
};

}  // namespace krylith
