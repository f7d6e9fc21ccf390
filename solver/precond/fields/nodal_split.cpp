// For fields on the same nodes, once they are in order and in like units: CPR if one is a pressure that
// carries the others along (Wallis, 1983), and else multigrid on whole nodes.
#include <utility>

#include "kernels/portable/components.hpp"
#include "kernels/portable/fields.hpp"
#include "kernels/portable/schur.hpp"
#include "solver/matrix/algebra.hpp"
#include "solver/matrix/derived.hpp"
#include "solver/precond/fields/splits.hpp"
#include "solver/precond/fields/stages.hpp"

namespace krylith {
namespace {

using Matrix = DistributedMatrix<double>;

class NodalSplit : public Stages {
protected:
    NodalSplit(const Problem<double>& problem, NodalFields split, std::vector<Field> fields)
        : Stages(problem, std::move(fields)), split_(std::move(split)) {}

    Matrix to_nodes() const { return placing(A_, split_.by_node, split_.row_place, split_.row_scale); }
    Matrix from_nodes() const {
        return A_.sibling(
            A_.rows(), split_.by_node,
            one_entry_rows(A_.device(), split_.column_place, to_device(A_.device(), split_.column_scale)));
    }

    std::optional<Units> better_units() override {
        if (split_.spread < 1e3) return {};
        return Units{split_.row_scale.shared(), split_.column_scale.shared()};
    }

    NodalFields split_;
};

class WholeNodes : public NodalSplit {
public:
    WholeNodes(const Problem<double>& problem, const Description& description, NodalFields split,
               std::vector<Field> fields)
        : NodalSplit(problem, std::move(split), std::move(fields)) {
        Stage& stage = stages_.emplace_back();
        stage.into.hold(to_nodes());
        stage.back.hold(from_nodes());
        Part& part = stage.parts.emplace_back();
        part.A.hold(in_nodal_order(A_, split_));
        part.block_size = split_.count;
        part.is_in_like_units = true;
        move_coordinates(problem, part);
        part.build(problem.options, description.word(first_method), {"amg", "ilu0", "block-jacobi"});
        allocate();
        for (Field& field : fields_) field.method = part.method;
    }

    bool refresh(const Problem<double>& problem) override {
        return stages_[0].parts[0].refresh(problem.options, in_nodal_order(A_, split_));
    }

private:
    void move_coordinates(const Problem<double>& problem, Part& part) const {
        if (problem.dimensions == 0) return;
        const Device& device = A_.device();
        Matrix move =
            placing(A_, split_.by_node, split_.column_place, sequence(device, A_.rows().count(), 1, 0));
        part.dimensions = problem.dimensions;
        part.coordinates = problem.moved_coordinates(split_.by_node.count(),
                                                     [&](auto from, auto to) { move.multiply(from, to); });
    }
};

// Each cell's equations are multiplied by the inverse of its own block. That gives one for the pressure in
// which the cell's other unknowns do not appear, and a diagonal that ILU can rely on.
class PressureFirst : public NodalSplit {
public:
    PressureFirst(const Problem<double>& problem, const Description& description, NodalFields split,
                  std::vector<Field> fields, int pressure)
        : NodalSplit(problem, std::move(split), std::move(fields)),
          pressure_(pressure),
          all_(every(1, 0)),
          pressures_(every(split_.count, pressure)) {
        stages_.resize(2);
        stages_[1].back.hold(from_nodes());
        const IndexSet as_given(A_.comm(), A_.device(),
                                labelled(A_.device(), zeros<double>(A_.device(), A_.rows().count()), 0));
        stages_[0].back.hold(part_of(stages_[1].back[Transpose::no], as_given, pressures_));

        Part &first = stages_[0].parts.emplace_back(), &second = stages_[1].parts.emplace_back();
        second.A.hold(decoupled());
        second.block_size = split_.count;
        first.A.hold(part_of(second.A[Transpose::no], pressures_, pressures_));
        first.is_in_like_units = first.needs_strong_cycle = true;
        first.build(problem.options, description.word(second_method), {"amg", "ilu0", "jacobi"});
        second.build(problem.options, description.word(first_method), {"ilu0", "jacobi"});
        allocate();
        for (Field& field : fields_) field.method = second.method;
        fields_[pressure].method = first.method + ", then " + second.method;
    }

    bool refresh(const Problem<double>& problem) override {
        Part& second = stages_[1].parts[0];
        return second.refresh(problem.options, decoupled()) &&
               stages_[0].parts[0].refresh(problem.options,
                                           part_of(second.A[Transpose::no], pressures_, pressures_));
    }

private:
    IndexSet every(int period, int offset) const {
        const Device& device = A_.device();
        const Partition& rows = split_.by_node;
        const Array<double> numbers = sequence(device, rows.count(), static_cast<double>(rows.first()), 1);
        return {A_.comm(), device,
                labelled(device, numbered_components(device, {period, 1}, numbers), offset)};
    }

    // It also renews what takes a residual to those equations.
    Matrix decoupled() {
        const Device& device = A_.device();
        const Matrix ordered = in_nodal_order(A_, split_),
                     E = inverse_of_nodes(ordered, split_.count, pressure_);
        const auto times = [](const Matrix& left, const Matrix& right) {
            Array<Index> offsets;
            return product(left, right, offsets);
        };
        stages_[1].into.hold(times(E, to_nodes()));
        const Matrix& into = stages_[1].into[Transpose::no];
        stages_[0].into.hold(A_.sibling(
            pressures_.partition(), A_.rows(),
            short_rows(device, into.local(), into.column_numbers(), pressures_.numbers(), split_.count)));
        Matrix B = times(E, ordered);
        coupling_.hold(part_of(B, all_, pressures_));
        for (const HeldMatrix* held : {&coupling_, &stages_[0].into, &stages_[1].into})
            (*held)[Transpose::no].freeze();
        return B;
    }

    int pressure_;
    IndexSet all_, pressures_;
};

}  // namespace

std::unique_ptr<Preconditioner<double>> nodal_split(const Problem<double>& problem,
                                                    const Description& description, NodalFields split,
                                                    std::vector<Field> fields) {
    if (const std::optional<int> pressure = split.pressure)
        return std::make_unique<PressureFirst>(problem, description, std::move(split), std::move(fields),
                                               *pressure);
    return std::make_unique<WholeNodes>(problem, description, std::move(split), std::move(fields));
}

}  // namespace krylith
