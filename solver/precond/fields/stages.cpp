#include "solver/precond/fields/stages.hpp"

#include <algorithm>
#include <utility>

#include "kernels/portable/dominance.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/algebra.hpp"

namespace krylith {
namespace {

void succeed(std::unique_ptr<DistributedMatrix<double>>& held, DistributedMatrix<double> A) {
    if (held)
        *held = std::move(A);
    else
        held = std::make_unique<DistributedMatrix<double>>(std::move(A));
}

// The user's block size is the whole matrix's.
Options of_part(Options options, int block_size) {
    if (options.block_size) options.block_size = block_size;
    return options;
}

}  // namespace

void HeldMatrix::hold(DistributedMatrix<double> A) {
    succeed(plain_, std::move(A));
    is_transpose_current_ = false;
}

void HeldMatrix::prepare_transpose() {
    if (!is_transpose_current_) succeed(transposed_, transposed(*plain_, ProductKernel::fastest));
    is_transpose_current_ = true;
}

void HeldMatrix::make_room(int vectors) {
    if (plain_) plain_->make_room(vectors);
    if (transposed_) transposed_->make_room(vectors);
}

void Part::build(const Options& options, const std::string& named,
                 std::initializer_list<const char*> methods) {
    const Options own = of_part(options, block_size);
    Diagonal diagonal = assess_diagonal(A[Transpose::no]);
    diagonal.is_even = diagonal.is_even || is_in_like_units;
    const Problem<double> problem{.A = A[Transpose::no],
                                  .options = own,
                                  .block_size = block_size,
                                  .diagonal = diagonal,
                                  .dimensions = dimensions,
                                  .coordinates = coordinates};
    std::string flaw;
    for (const char* otherwise : methods) {
        method = named == "auto" ? otherwise : named;
        Description inner = described(method, of_parts);
        if (method == "amg" && options.precision != Precision::double_only && diagonal.is_strong() &&
            diagonal.spread <= 1e4)
            inner.parameters["single-precision"] = "on";
        if (method == "amg" && needs_strong_cycle) inner.parameters["partly-w"] = "on";
        M.reset();
        Built<double> built = krylith::build(problem, {"transformed", {}, {inner}});
        M = std::move(built.M);
        flaw = built.flaw;
        if (M || named != "auto") break;
    }
    if (!M)
        throw input_error("{} does not suit a part of {} rows: {}", method, problem.A.rows().total(), flaw);
}

bool Part::refresh(const Options& options, DistributedMatrix<double> successor) {
    A.hold(std::move(successor));
    const Options own = of_part(options, block_size);
    return M->refresh({.A = A[Transpose::no], .options = own, .block_size = block_size});
}

void Stages::allocate() {
    for (Stage& stage : stages_) {
        stage.into[Transpose::no].freeze();
        stage.back[Transpose::no].freeze();
        const std::size_t rows = stage.into[Transpose::no].rows().count();
        stage.b = {A_.device(), rows};
        stage.x = {A_.device(), rows};
        stage.spare = {A_.device(), stage.parts.size() > 1 ? rows : 0};
    }
}

// The transpose goes through the stages backwards, with `into` and `back` in each other's places.
void Stages::apply(MultiVector<const double> x, MultiVector<double> y, Transpose transpose) {
    const Device& device = A_.device();
    const bool forwards = transpose == Transpose::no;
    const int count = x.count();
    if (inverse_units_) {
        const MultiVector<double> given = in_given_units_.first(count);
        weigh_all<double>(device, forwards ? inverse_units_->of_rows : inverse_units_->of_columns, x, given);
        x = given;
    }
    MultiVector<double> earlier;
    for (std::size_t k = 0; k < stages_.size(); ++k) {
        Stage& stage = stages_[forwards ? k : stages_.size() - 1 - k];
        const MultiVector<double> b = stage.b.first(count), solved = stage.x.first(count);
        (forwards ? stage.into : stage.back)[transpose].multiply_all(x, k == 0 ? b : solved);
        if (k > 0) coupling_[transpose].multiply_all(earlier, b, -1, solved);
        stage.parts[0].M->apply(b, solved, transpose);
        for (std::size_t more = 1; more < stage.parts.size(); ++more)
            stage.parts[more].M->add_applied(device, b, solved, stage.spare.first(count), transpose);
        (forwards ? stage.back : stage.into)[transpose].multiply_all(solved, y, 1,
                                                                     k == 0 ? MultiVector<double>() : y);
        earlier = solved;
    }
    if (inverse_units_)
        weigh_all<double, double, double>(
            device, forwards ? inverse_units_->of_columns : inverse_units_->of_rows, y, y);
}

void Stages::make_room(int vectors) {
    if (inverse_units_) in_given_units_.make_room(A_.device(), vectors);
    coupling_.make_room(vectors);
    for (Stage& stage : stages_) {
        for (MultiArray<double>* array : {&stage.b, &stage.x, &stage.spare})
            array->make_room(A_.device(), vectors);
        stage.into.make_room(vectors);
        stage.back.make_room(vectors);
        for (Part& part : stage.parts) {
            part.A.make_room(vectors);
            part.M->make_room(vectors);
        }
    }
}

void Stages::prepare_transpose(DistributedMatrix<double>&) {
    if (!coupling_.is_empty()) coupling_.prepare_transpose();
    for (Stage& stage : stages_) {
        stage.into.prepare_transpose();
        stage.back.prepare_transpose();
        for (Part& part : stage.parts) {
            part.A.prepare_transpose();
            part.M->prepare_transpose(part.A[Transpose::yes]);
        }
    }
}

std::optional<Rescaling> Stages::change_units() {
    std::optional<Units> units = better_units();
    if (!units) return {};
    const Device& device = A_.device();
    const Partition& rows = A_.rows();
    inverse_units_ = {inverse_powers(device, units->of_rows, 1),
                      inverse_powers(device, units->of_columns, 1)};
    in_given_units_ = MultiArray<double>(device, rows.count());
    return Rescaling{std::move(units->of_rows), std::move(units->of_columns),
                     sequence(device, rows.count(), static_cast<double>(rows.first()), 1)};
}

// The levels of the largest hierarchy. A part's warnings would count rows as the user does not.
void Stages::describe(Result& result) const {
    for (const Stage& stage : stages_)
        for (const Part& part : stage.parts) {
            Result own;
            part.M->describe(own);
            if (!own.levels.empty() && (result.levels.empty() || own.levels[0].rows > result.levels[0].rows))
                result.levels = own.levels;
        }
}

GlobalIndex Stages::entries() const {
    GlobalIndex count = coupling_.is_empty() ? 0 : coupling_[Transpose::no].local().entries;
    for (const Stage& stage : stages_)
        for (const Part& part : stage.parts) count += part.M->entries();
    return count;
}

// Taking the blocks apart and multiplying them reads the matrix some ten times.
double Stages::refresh_work() const {
    double work = 10.0 * A_.local().entries;
    for (const Stage& stage : stages_)
        for (const Part& part : stage.parts) work += part.M->refresh_work();
    return work;
}

bool Stages::is_exactly_linear() const {
    return std::ranges::all_of(stages_, [](const Stage& stage) {
        return std::ranges::all_of(stage.parts, [](const Part& part) { return part.M->is_exactly_linear(); });
    });
}

}  // namespace krylith
