#pragma once

#include <krylith/krylith.hpp>

// Many small systems of one size, such as the chemistry in each cell of a grid. docs/cells.md is the manual.
namespace krylith {

enum class CellStatus : std::uint8_t { solved, singular, not_finite, inaccurate };

// A view of `count` matrices of `size` rows, whose values lie one matrix after another.
struct Batch {
    enum class Form { by_rows, by_columns, csr, triplets };  // the first two are dense

    Form form = Form::by_rows;
    std::int64_t count = 0;
    int size = 0;
    Indices rows, column;  // the pattern that all share, in host memory; `rows` holds offsets for csr
    std::span<const double> values;
    Layout layout;                // its communicator is not used: each rank has a batch of its own
    std::optional<double> gamma;  // if given, each system is I - gamma times its matrix

    static Batch dense(std::int64_t count, int size, std::span<const double> values, Layout layout = {}) {
        return {Form::by_rows, count, size, {}, {}, values, layout, {}};
    }
    static Batch csr(std::int64_t count, Indices row_start, Indices column, std::span<const double> values,
                     Layout layout = {}) {
        return {Form::csr, count, static_cast<int>(row_start.size) - 1, row_start, column, values,
                layout,    {}};
    }
};

// Set the matrices, and then update their values and solve any number of times. A call that throws an Error
// for bad input leaves the solver as it was. One solver serves one thread at a time.
class KRYLITH_API BatchSolver {
public:
    // Of the options, only `device` has an effect.
    explicit BatchSolver(const Options& options = {});
    explicit BatchSolver(const Batch& A, const Options& options = {});
    BatchSolver(BatchSolver&& other) noexcept;
    BatchSolver& operator=(BatchSolver&& other) noexcept;
    ~BatchSolver();

    // As on the command line. They take effect when the matrices are next set.
    void set_options(std::string_view text);
    // These two copy the values, and factorise.
    void set_matrices(const Batch& A);
    void update_values(std::span<const double> values, std::optional<double> gamma = {});

    // b and x hold a vector for each system, and may be the same array. A system that fails gets an x of
    // zero.
    std::vector<CellStatus> solve(std::span<const double> b, std::span<double> x);

private:
    struct __attribute__((visibility("hidden"))) State;
    __attribute__((visibility("hidden"))) State& state();

    std::unique_ptr<State> state_;
};

}  // namespace krylith
