// Block upper triangular for [F G; D C]: the constraints first, and then F. docs/fields.md gives the reasons.
#include <cmath>
#include <utility>

#include "kernels/matrix_product.hpp"
#include "kernels/portable/components.hpp"
#include "kernels/portable/dominance.hpp"
#include "kernels/portable/fields.hpp"
#include "kernels/portable/schur.hpp"
#include "solver/matrix/algebra.hpp"
#include "solver/matrix/derived.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/precond/fields/splits.hpp"
#include "solver/precond/fields/stages.hpp"

namespace krylith {
namespace {

using Matrix = DistributedMatrix<double>;

// Makes C - D diag(weight / diag F) G.
class Complements {
public:
    Complements(Matrix& A, const SaddlePoint& split)
        : split_(split),
          diagonal_(diagonal_of(A.device(), A.local())),
          // A dense row, such as a mean pressure's, is left to the Krylov method.
          DC_(A.sibling(split.constraints.partition(), A.rows(),
                        short_rows(A.device(), A.local(), A.column_numbers(), split.constraints.numbers(),
                                   longest_product_row))),
          GC_(part_of(A, IndexSet(A.comm(), A.device(), labelled(A.device(), constant(0), 0)),
                      split.constraints)) {}

    Array<double> constant(double value) const {
        return sequence(DC_.device(), DC_.columns().count(), value, 0);
    }

    Matrix weighted(std::span<const double> weight) const {
        const Matrix E =
            GC_.sibling(GC_.rows(), GC_.columns(),
                        elimination(GC_.device(), GC_.local(), GC_.column_numbers(), split_.sides,
                                    split_.constraints.numbers(), weight, diagonal_));
        Array<Index> offsets;
        return product(DC_, E, offsets);
    }

private:
    const SaddlePoint& split_;
    Array<double> diagonal_;
    Matrix DC_, GC_;
};

Matrix with_diagonal_of(const Matrix& S, const Matrix& source) {
    const Device& device = S.device();
    return S.sibling(
        S.rows(), S.rows(),
        with_diagonal(device, S.local(), S.column_numbers(), diagonal_of(device, source.local())));
}

void scale_columns(Matrix& A, std::span<const double> scales) {
    A.comm().agree();
    copy(A.device(), weighed_values<double>(A.device(), A.local(), nullptr, A.with_halo(scales)), A.values());
}

class SchurSplit : public Stages {
public:
    SchurSplit(const Problem<double>& problem, const Description& description, SaddlePoint split,
               std::vector<Field> fields)
        : Stages(problem, std::move(fields)), split_(std::move(split)) {
        select(stages_.emplace_back(), split_.constraints);
        select(stages_.emplace_back(), split_.primary);
        build_primary(problem.options, description.word(first_method));
        build_constraints(problem.options, description.word(second_method));
        take_coupling();
        allocate();
        for (Field& field : fields_)
            for (const Part& part : stages_[field.kind == "constraint" ? 0 : 1].parts)
                field.method += (field.method.empty() ? "" : " + ") + part.method;
    }

    // Keeps mobility_ and profile_ as they were found for the first values.
    bool refresh(const Problem<double>& problem) override {
        if (!stages_[1].parts[0].refresh(problem.options, in_profile(primary_block(A_, split_))))
            return false;
        take_coupling();
        const Complements complements(A_, split_);
        std::deque<Part>& parts = stages_[0].parts;
        return parts[0].refresh(
                   problem.options,
                   for_rough_modes(complements, complements.weighted(complements.constant(1)))) &&
               (parts.size() == 1 || parts[1].refresh(problem.options, for_smooth_modes(complements)));
    }

private:
    void select(Stage& stage, const IndexSet& set) const {
        const Device& device = A_.device();
        const Array<double> all =
            sequence(device, A_.rows().count(), static_cast<double>(A_.rows().first()), 1);
        Array<double> columns(device, set.partition().count());
        set.restrict(all, columns);
        stage.into.hold(
            A_.sibling(set.partition(), A_.rows(),
                       one_entry_rows(device, columns, sequence(device, set.partition().count(), 1, 0))));
        stage.back.hold(transposed(stage.into[Transpose::no]));
    }

    void take_coupling() {
        coupling_.hold(part_of(A_, split_.primary, split_.constraints));
        coupling_[Transpose::no].freeze();
    }

    // Strong convection can make a cycle or a sweep enlarge a rough residual.
    static bool diverges(Part& part) {
        Matrix& F = part.A[Transpose::no];
        const Device& device = F.device();
        const Array<double> diagonal = diagonal_of(device, F.local());
        Array<double> b(device, diagonal.size()), x(device, b.size()), left(device, b.size());
        fill_random<double>(device, b, F.rows().first(), 0);
        const double before = F.comm().merged(norm<double>(device, b)).value();
        weigh<double, double, double>(device, diagonal, b, b);
        F.comm().agree();
        part.M->apply(b, x, Transpose::no);
        F.multiply(x, left, -1, b.data());
        weigh<double, double, double>(device, inverse_powers(device, diagonal, 1), left, left);
        return !(F.comm().merged(norm<double>(device, left)).value() < before);
    }

    // Multigrid takes smooth error to be constant. Ions gather where their drift converges, and smooth error
    // then has that profile. Such drift shows as negative row sums; unlike a source term, it leaves the
    // column sums alone.
    void find_profile(Matrix& F) {
        const Device& device = F.device();
        const auto negative_sums = [&](const Matrix& B) {
            return B.comm().sum<GlobalIndex>(count_row_sums(device, B.local(), -INFINITY, -1e-4));
        };
        const GlobalIndex gathering = negative_sums(F);
        if (100 * gathering <= F.rows().total() || 4 * negative_sums(transposed(F)) > gathering) return;
        Array<double> profile = sequence(device, F.rows().count(), 1, 0);
        for (int sweep = 0; sweep < 10; ++sweep) profile = relaxed(device, F.local(), extended(F, profile));
        scale_columns(stages_[1].back[Transpose::no], profile);
        profile_ = std::move(profile);
    }
    Matrix in_profile(Matrix F) const {
        if (profile_) scale_columns(F, *profile_);
        return F;
    }

    void build_primary(const Options& options, const std::string& named) {
        Part& part = stages_[1].parts.emplace_back();
        Matrix F = split_.F ? std::move(*split_.F) : primary_block(A_, split_);
        if (split_.is_elliptic) find_profile(F);
        part.A.hold(in_profile(std::move(F)));
        split_.F.reset();
        if (profile_) part.of_parts["amg.smoother"] = "chebyshev";  // the profile is only roughly right
        part.needs_strong_cycle = profile_.has_value();
        // ILU(0) nearly halves the iterations, but its substitutions are quick only where nothing is
        // parallel.
        const bool is_serial = A_.comm().size() == 1 && !A_.device().is_gpu() && A_.device().threads() == 1;
        part.build(options, named,
                   {split_.is_elliptic ? "amg"
                    : is_serial        ? "ilu0"
                                       : "jacobi",
                    "ilu0", "jacobi"});
        if (named == "auto" && part.method != "ilu0" && diverges(part)) {
            part.M.reset();
            split_.components.reset();
            part.A.hold(in_profile(primary_block(A_, split_)));
            part.build(options, named, {"ilu0", "jacobi"});
        }
        if (!split_.is_elliptic) return;

        const Device& device = A_.device();
        const Array<double> load = diagonal_of(device, part.A[Transpose::no].local());
        Array<double> response(device, load.size()), whole = zeros<double>(device, A_.rows().count());
        A_.comm().agree();
        part.M->apply(load, response, Transpose::no);
        split_.primary.prolong(response, whole);
        raise_to<double>(device, 1, whole);
        mobility_ = std::move(whole);
    }

    // The Schur complement for rough error. Where F is dominated by diag(F), that replaces it. Where F is
    // elliptic, D F^-1 G is like a mass matrix, and only its diagonal is kept.
    Matrix for_rough_modes(const Complements& complements, const Matrix& plain) const {
        if (!mobility_) return with_diagonal_of(plain, plain);
        return with_diagonal_of(complements.weighted(mark_below(A_.device(), *mobility_, 3)), plain);
    }
    // Walls, inertia and convection make F^-1 local on a larger scale (Cahouet and Chabard, 1988).
    Matrix for_smooth_modes(const Complements& complements) const {
        const Matrix S = complements.weighted(*mobility_);  // NOLINT(bugprone-unchecked-optional-access)
        return with_diagonal_of(S, S);
    }

    void build_constraints(const Options& options, const std::string& named) {
        const Complements complements(A_, split_);
        Part& rough = stages_[0].parts.emplace_back();
        GlobalIndex plain_entries = 0;
        {
            const Matrix plain = complements.weighted(complements.constant(1));
            plain_entries = plain.total_entries();
            rough.A.hold(for_rough_modes(complements, plain));
        }
        rough.is_in_like_units = true;
        const Matrix& S = rough.A[Transpose::no];
        if (10 * A_.comm().sum<GlobalIndex>(count_row_sums(S.device(), S.local(), -0.5, 0.5)) >
            S.rows().total())
            rough.build(options, named, {"amg", "ilu0", "jacobi"});
        else
            rough.build(options, named, {"jacobi"});
        // If the part for rough error dropped no entries, none is needed for smooth error. D is then no
        // derivative, as in Poisson's equation for ions.
        if (!mobility_ || named != "auto" || plain_entries <= S.total_entries()) return;
        Part& smooth = stages_[0].parts.emplace_back();
        smooth.A.hold(for_smooth_modes(complements));
        smooth.is_in_like_units = true;
        smooth.build(options, named, {"amg", "jacobi"});
    }

    // The constraints' unknowns keep their unit. Each other unknown is scaled by its response to values of 1
    // in those, and each equation by its size under these scales.
    std::optional<Units> better_units() override {
        const Device& device = A_.device();
        const Array<double> diagonal = diagonal_of(device, A_.local());
        const auto forces = [&](std::span<const double> x) {
            return magnitude_product(device, A_.local(), extended(A_, x));
        };
        const auto moments = [&](std::span<const double> x, const IndexSet& set) {
            return A_.comm().merged(log_moments(device, x, set.numbers()));
        };
        Array<double> units = responses(device, split_.sides, forces(split_.sides), diagonal, 0);
        const double typical = std::exp(moments(units, split_.primary).mean());
        units = responses(device, split_.sides, forces(units), diagonal, typical);
        Array<double> weights = inverse_powers(device, forces(units), 1);
        const LogMoments primary = moments(weights, split_.primary);
        if (std::abs(primary.mean() - moments(weights, split_.constraints).mean()) < std::log(1e3) &&
            primary.variance() < std::pow(std::log(20.0), 2))
            return {};
        return Units{std::move(weights), std::move(units)};
    }

    SaddlePoint split_;
    std::optional<Array<double>> profile_;  // scales F's columns, if there is one
    // F^-1 over the inverse of its diagonal, on a smooth load. Empty if F is local, so that it is 1.
    std::optional<Array<double>> mobility_;
};

}  // namespace

std::unique_ptr<Preconditioner<double>> schur_split(const Problem<double>& problem,
                                                    const Description& description, SaddlePoint split,
                                                    std::vector<Field> fields) {
    return std::make_unique<SchurSplit>(problem, description, std::move(split), std::move(fields));
}

}  // namespace krylith
