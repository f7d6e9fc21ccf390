// Restricted additive Schwarz, with exact factors of each rank's subdomain. No rank needs the whole matrix.
#include "solver/errors.hpp"
#include "solver/precond/direct/exact_part.hpp"
#include "solver/precond/direct/lu_memory.hpp"
#include "solver/precond/ilu/subdomain.hpp"

namespace krylith {
namespace {

class ExactSchwarz : public Preconditioner<double> {
public:
    void apply(MultiVector<const double> x, MultiVector<double> y, Transpose transpose) override {
        const bool is_plain = transpose == Transpose::no;
        const MultiVector<const double> b = is_plain ? subdomain_->restrict(x) : subdomain_->pad_own(x);
        if (factors_) factors_->solve(b, subdomain_->solution(y), transpose);
        if (is_plain)
            subdomain_->keep_own(y);
        else
            subdomain_->add_to_owners(y);
    }
    void make_room(int vectors) override {
        subdomain_->make_room(vectors);
        if (factors_) factors_->make_room(vectors);
    }
    void prepare_transpose(DistributedMatrix<double>& transposed) override {
        subdomain_->prepare_transpose();
        if (factors_) factors_->prepare_transpose();
        transposed.comm().agree();
    }
    bool refresh(const Problem<double>& problem) override { return factorise(problem); }

    GlobalIndex entries() const override { return factors_ ? factors_->entries() : 0; }
    double refresh_work() const override { return factors_ ? factors_->refresh_work() : 0; }

    // False if any rank's factors have a flaw.
    bool factorise(const Problem<double>& problem) {
        const Device& device = problem.A.device();
        subdomain_.emplace(problem.A, overlap_for(problem), problem.block_size);
        if (lu_.method.empty()) share_lu_memory(problem, lu_ = described("lu"));
        const CsrView<double> own = subdomain_->matrix();
        bool has_flaw = false;
        if (own.rows > 0) {
            const Communicator alone;
            const Partition rows = Partition::of_counts(alone, own.rows);
            Csr<double> matrix{to_device(device, std::span(own.row_start, own.rows + std::size_t{1})),
                               to_device(device, std::span(own.column, own.entries)),
                               to_device(device, std::span(own.value, own.entries))};
            subdomain_->release_matrix();
            if (!factors_) factors_.emplace();
            has_flaw = !factors_
                            ->factorise(DistributedMatrix<double>::from_global(alone, device, rows, rows,
                                                                               std::move(matrix)),
                                        problem.options, lu_)
                            .empty();
        }
        return !problem.A.comm().any(has_flaw);
    }

private:
    Description lu_;
    std::optional<Subdomain> subdomain_;
    std::optional<ExactPart> factors_;  // unless this rank has no rows
};

Built<double> build_exact_schwarz(const Problem<double>& problem, const Description&) {
    auto M = std::make_unique<ExactSchwarz>();
    if (!M->factorise(problem)) return {.flaw = "a subdomain's factors are unstable"};
    return {std::move(M)};
}

}  // namespace

Factory schwarz_factory() {
    return {.name = "schwarz",
            .build = build_exact_schwarz,
            .estimate =
                [](const MatrixSize& size, const Description&) {
                    Cost cost = estimate(size, described("lu"));
                    cost.on_device += 36 * size.entries;  // the subdomain, and its scaled copy
                    return cost;
                },
            // A subdomain cut from a weak diagonal may be singular.
            .needs_diagonal = true,
            .needs_scaling = rows_need_scaling,
            .locality = Locality::subdomains};
}

}  // namespace krylith
