// The inverse of the diagonal, or of the diagonal blocks. As a smoother it is damped.
#include "kernels/portable/block_diagonal.hpp"
#include "solver/core/registry.hpp"
#include "solver/errors.hpp"
#include "solver/precond/cell_lu.hpp"

namespace krylith {
namespace {

template <class T>
class BlockJacobi : public Preconditioner<T> {
public:
    BlockJacobi(const Device& device, BlockRows blocks)
        : device_(device), blocks_(blocks), inverse_(device, std::size_t(blocks.rows) * blocks.size) {}

    void apply(MultiVector<const T> x, MultiVector<T> y, Transpose transpose) override {
        multiply_blocks_all<T>(device_, blocks_, inverse(transpose), x, y);
    }
    void add_applied(const Device&, MultiVector<const T> x, MultiVector<T> y, MultiVector<T>,
                     Transpose transpose) override {
        multiply_blocks_all<T>(device_, blocks_, inverse(transpose), x, y, y);
    }
    void prepare_transpose(DistributedMatrix<T>&) override {
        if (blocks_.size > 1 && transposed_.empty())
            transposed_ = transposed_blocks<T>(device_, blocks_, inverse_);
    }
    bool refresh(const Problem<T>& problem) override {
        transposed_ = {};
        parts_ = problem.is_complex ? 2 : 1;
        const Occurrences singular =
            invert_diagonal_blocks<T>(device_, problem.A.local(), blocks_,
                                      problem.wants_smoother ? Damping::l1 : Damping::none, inverse_);
        if (!problem.wants_smoother) singular_ = problem.A.comm().merged(singular);
        return !singular_ || !must_be_regular_;
    }
    bool has_singular_block() const { return bool(singular_); }
    // From then on, it does not serve values that have one.
    void refuse_singular_blocks() { must_be_regular_ = true; }

    void describe(Result& result) const override {
        if (!singular_) return;
        const GlobalIndex row = singular_.first / parts_ + 1;
        const std::string more = like_more(singular_.count);
        result.warnings.push_back(
            blocks_.size == parts_
                ? fmt::format("row {} has a zero diagonal{}; Jacobi takes it as 1", row, more)
                : fmt::format(
                      "the diagonal block at row {} is singular{}; block Jacobi uses its diagonal alone", row,
                      more));
    }
    GlobalIndex entries() const override { return static_cast<GlobalIndex>(inverse_.size()); }
    double refresh_work() const override { return static_cast<double>(entries()) * blocks_.size; }
    bool is_cheap() const override { return true; }
    const T* diagonal() const override { return blocks_.size == 1 ? inverse_.data() : nullptr; }

    std::unique_ptr<Preconditioner<float>> in_single_precision(double scale) const override {
        auto single = std::make_unique<BlockJacobi<float>>(device_, blocks_);
        divide<T, float>(device_, inverse_, scale, single->inverse_);
        return single;
    }

private:
    template <class>
    friend class BlockJacobi;

    std::span<const T> inverse(Transpose transpose) const {
        return transpose == Transpose::yes && blocks_.size > 1 ? transposed_ : inverse_;
    }

    Device device_;
    BlockRows blocks_;
    Array<T> inverse_, transposed_;
    Occurrences singular_;
    bool must_be_regular_ = false;
    int parts_ = 1;  // rows for each of the user's
};

template <class T, bool by_blocks>
Built<T> build_jacobi(const Problem<T>& problem, const Description&) {
    const Partition& rows = problem.A.rows();
    const int size = by_blocks ? problem.block_size : problem.is_complex ? 2 : 1;
    if (problem.options.reproducible && rows.splits_blocks_of(size))
        throw input_error(
            "the ranks' rows split a block of {}, so block-jacobi is not reproducible; give each rank whole "
            "blocks, or set block-size 1",
            size);
    auto M =
        std::make_unique<BlockJacobi<T>>(problem.A.device(), BlockRows{rows.first(), rows.count(), size});
    M->refresh(problem);
    return {std::move(M)};
}

// Small blocks are inverted more quickly than they are factorised, but only their factors can tell a singular
// one from one in unlike units. With a singular one, GMRES still needs the inverses of the others.
Built<double> build_block_jacobi(const Problem<double>& problem, const Description& description) {
    const auto inverses = [&] { return build_jacobi<double, true>(problem, description); };
    if (!description.is_on("are-independent")) return inverses();
    Built<double> small = problem.block_size < least_large_block ? inverses() : Built<double>{};
    if (auto* M = static_cast<BlockJacobi<double>*>(small.M.get());
        M != nullptr && !M->has_singular_block()) {
        M->refuse_singular_blocks();
        return small;
    }
    Built<double> built = factorised_cells(problem);
    if (!built.M) built.M = small.M ? std::move(small.M) : inverses().M;
    return built;
}

template <bool by_blocks>
Factory jacobi_named(const char* name) {
    return {.name = name,
            .build = by_blocks ? build_block_jacobi : build_jacobi<double, false>,
            .build_single = build_jacobi<float, by_blocks>,
            .estimate =
                [](const MatrixSize& size, const Description&) {
                    return Cost{8 * size.rows * (by_blocks ? size.block_size : 1)};
                },
            .effort = {.setup = 20, .iteration = 2, .launches = 6, .iterations = 50},
            .keeps_symmetry = true,
            .is_reproducible = true,
            .can_smooth = true};
}

}  // namespace

Factory jacobi_factory() { return jacobi_named<false>("jacobi"); }
Factory block_jacobi_factory() { return jacobi_named<true>("block-jacobi"); }

}  // namespace krylith
