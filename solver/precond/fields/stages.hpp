#pragma once

#include <deque>
#include <initializer_list>
#include <memory>
#include <string>

#include "solver/core/registry.hpp"

// The form that every split by fields takes.
namespace krylith {

// A matrix, and on request its transpose. Both keep their addresses when it is given a successor.
class HeldMatrix {
public:
    void hold(DistributedMatrix<double> A);
    bool is_empty() const { return !plain_; }
    DistributedMatrix<double>& operator[](Transpose transpose) const {
        return transpose == Transpose::no ? *plain_ : *transposed_;
    }
    void prepare_transpose();
    void make_room(int vectors);

private:
    std::unique_ptr<DistributedMatrix<double>> plain_, transposed_;
    bool is_transpose_current_ = false;
};

// A method on a matrix of its own.
struct Part {
    // Takes the one that is named, unless that is "auto"; or else the first of `methods` that suits the
    // matrix. Throws an input error if none does.
    void build(const Options& options, const std::string& named, std::initializer_list<const char*> methods);
    bool refresh(const Options& options, DistributedMatrix<double> successor);

    HeldMatrix A;
    int block_size = 1;
    bool is_in_like_units = false;    // so that scaling its diagonal would only weaken multigrid
    bool needs_strong_cycle = false;  // since a V cycle would weaken as the levels grow in number
    int dimensions = 0;               // these two are as in Problem
    Array<double> coordinates;
    Parameters of_parts;
    std::string method;
    std::unique_ptr<Preconditioner<double>> M;
};

// Solves for some of the unknowns: back (the sum of its parts) into.
struct Stage {
    HeldMatrix into, back;
    std::deque<Part> parts;
    MultiArray<double> b, x, spare;
};

// One stage, and then perhaps another on the residual that the first has left:
//   x1 = M1 into1 b,   x2 = M2 (into2 b - coupling x1),   x = back1 x1 + back2 x2
class Stages : public Preconditioner<double> {
public:
    void apply(MultiVector<const double> x, MultiVector<double> y, Transpose transpose) override;
    void make_room(int vectors) override;
    void prepare_transpose(DistributedMatrix<double>& transposed) override;
    std::optional<Rescaling> change_units() override;

    void describe(Result& result) const override;
    std::vector<Field> fields() const override { return fields_; }
    GlobalIndex entries() const override;
    double refresh_work() const override;
    bool is_exactly_linear() const override;

protected:
    struct Units {
        Array<double> of_rows, of_columns;  // scales
    };

    Stages(const Problem<double>& problem, std::vector<Field> fields)
        : A_(problem.A), fields_(std::move(fields)) {}

    // Once the stages are built.
    void allocate();
    // Empty if the rows' own will do.
    virtual std::optional<Units> better_units() = 0;

    DistributedMatrix<double>& A_;
    std::vector<Field> fields_;
    std::deque<Stage> stages_;
    HeldMatrix coupling_;  // into2 A back1

private:
    std::optional<Units> inverse_units_;
    MultiArray<double> in_given_units_;
};

}  // namespace krylith
