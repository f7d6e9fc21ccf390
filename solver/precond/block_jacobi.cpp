#include "solver/precond/block_jacobi.hpp"

#include "kernels/portable/block_diagonal.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/errors.hpp"

namespace krylith {
namespace {

template <class T>
class BlockDiagonal : public Preconditioner<T> {
public:
    BlockDiagonal(const Device& device, BlockRows blocks)
        : device_(device), blocks_(blocks), inverse_(device, std::size_t(blocks.rows) * blocks.size) {}

    void apply(std::span<const T> x, std::span<T> y) override {
        multiply_blocks<T>(device_, blocks_, inverse_, x, y);
    }
    GlobalIndex entries() const override { return static_cast<GlobalIndex>(inverse_.size()); }
    bool is_cheap() const override { return true; }
    const T* diagonal() const override { return blocks_.size == 1 ? inverse_.data() : nullptr; }
    std::span<T> values() { return inverse_; }

protected:
    Device device_;
    BlockRows blocks_;
    Array<T> inverse_;
};

class BlockJacobi : public BlockDiagonal<double> {
public:
    using BlockDiagonal::BlockDiagonal;

    bool refresh(const DistributedMatrix<double>& A, double) override {
        warnings.clear();
        const Occurrences singular = A.comm().merged(
            invert_diagonal_blocks<double>(device_, A.local(), blocks_, Damping::none, inverse_));
        if (!singular) return true;
        const std::string more = like_more(singular.count);
        warnings.push_back(
            blocks_.size == 1
                ? fmt::format("row {} has a zero diagonal{}; Jacobi takes it as 1", singular.first + 1, more)
                : fmt::format(
                      "the diagonal block at row {} is singular{}; block Jacobi uses its diagonal alone",
                      singular.first + 1, more));
        return true;
    }
    double refresh_work() const override { return static_cast<double>(entries()) * blocks_.size; }

    std::unique_ptr<Preconditioner<float>> in_single_precision(double scale) const override {
        auto single = std::make_unique<BlockDiagonal<float>>(device_, blocks_);
        divide<double, float>(device_, inverse_, scale, single->values());
        return single;
    }
};

}  // namespace

std::unique_ptr<Preconditioner<double>> make_block_jacobi(const DistributedMatrix<double>& A,
                                                          int block_size) {
    auto M =
        std::make_unique<BlockJacobi>(A.device(), BlockRows{A.rows().first(), A.rows().count(), block_size});
    M->refresh(A, 0);
    return M;
}

}  // namespace krylith
