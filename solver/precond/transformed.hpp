#pragma once

#include <optional>

#include "solver/core/registry.hpp"
#include "solver/prepare/working_system.hpp"

namespace krylith {

// A method on the matched, scaled and partitioned matrix L A R, as far as it needs those steps. Seen from
// outside it is R M L, in A's own order and units.
//
// The outermost Krylov method does look inside, and iterates on L A R: a residual's norm means more once the
// rows are scaled, and the products gain from the partition.
class Transformed : public Preconditioner<double> {
public:
    // Its parameter "matching" is on or off, and its one part is the method.
    static Built<double> build(const Problem<double>& problem, const Description& description);

    void apply(MultiVector<const double> x, MultiVector<double> y, Transpose transpose) override;
    void make_room(int vectors) override;
    void prepare_transpose(DistributedMatrix<double>& transposed) override;
    bool refresh(const Problem<double>& problem) override;

    void describe(Result& result) const override;
    std::optional<Inertia> inertia() const override { return M_ ? M_->inertia() : std::nullopt; }
    std::vector<Field> fields() const override { return M_ ? M_->fields() : std::vector<Field>(); }
    GlobalIndex entries() const override { return M_ ? M_->entries() : 0; }
    double refresh_work() const override { return M_ ? M_->refresh_work() : 0; }
    bool has_new_pivots() const override { return M_ && M_->has_new_pivots(); }
    bool is_exactly_linear() const override { return !M_ || M_->is_exactly_linear(); }

    WorkingSystem& system(Transpose transpose) { return transpose == Transpose::no ? system_ : *transposed_; }
    // The method, or null for the identity, for one who iterates on the working system. It frees the
    // workspace of apply(), until make_room() is called.
    Preconditioner<double>* open();
    // Takes A's new values into the working system, and keeps the method as it is. False if they overflow.
    bool follow_values();

private:
    // How much preparation a method that pivots and uses symmetry may skip, from most to least: matching for
    // any matrix; matching for a large one; the column permutation for a symmetric one; nothing.
    enum class Shortcuts { only_scaling, no_matching, no_permutation, none };

    struct Workspace {
        MultiArray<double> x, y;  // M's
    };

    Transformed(const Problem<double>& problem, const Description& description, Shortcuts allowed);
    void rescale(const Problem<double>& problem, Shortcuts allowed);
    void adopt_units();
    Problem<double> inner_problem(const Problem<double>& problem) const;

    const Factory& factory_;
    WorkingSystem system_;
    std::optional<WorkingSystem> transposed_;
    std::unique_ptr<Preconditioner<double>> M_;
    bool is_matched_, stays_complex_;
    bool is_partitioned_ = false;
    bool is_symmetric_ = false, has_symmetric_pattern_ = false, skips_matching_ = false;
    bool has_methods_units_ = false;  // the method chose the scaling, and still reads the matrix as given
    std::vector<Index> partners_;
    // The user's coordinates, reordered by the graph partition. They are dropped if the rows have been
    // scaled.
    int dimensions_ = 0;
    Array<double> coordinates_;
    bool has_followed_ = false;  // since the last refresh
    std::string deficiency_;
    std::optional<Workspace> workspace_;
};

}  // namespace krylith
