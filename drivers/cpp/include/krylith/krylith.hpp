#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <krylith/error.hpp>
#include <krylith/options.hpp>
#include <krylith/result.hpp>
#include <mpi.h>

// Krylith's C++ interface. docs/cpp.md is its manual.
namespace krylith {

KRYLITH_API const char* version();

// GPU memory that solvers have freed is kept for later ones. This returns it to the driver, for other
// processes.
KRYLITH_API void release_memory();

// Starts MPI unless the program has, and then ends it too. A program that uses no communicator needs none.
class KRYLITH_API Environment {
public:
    Environment(int& argc, char**& argv);
    ~Environment();
    Environment(const Environment&) = delete;
    Environment& operator=(const Environment&) = delete;

private:
    bool started_mpi_;
};

template <class T>
concept IndexType = std::signed_integral<T> &&(sizeof(T) == 4 || sizeof(T) == 8);

// A view of an array of 32-bit or 64-bit integers.
struct Indices {
    const void* data = nullptr;
    std::size_t size = 0;
    int bits = 32;

    Indices() = default;
    template <IndexType T>
    Indices(const T* first, std::size_t count) : data(first), size(count), bits(8 * sizeof(T)) {}
    template <std::ranges::contiguous_range Range>
    requires IndexType<std::ranges::range_value_t<Range>> Indices(const Range& range)
        : Indices(std::ranges::data(range), std::ranges::size(range)) {}
};

// How the caller holds its system.
struct Layout {
    MPI_Comm comm = MPI_COMM_NULL;  // whose ranks own consecutive rows, in rank order; null uses no MPI
    int base = 0;                   // what rows, columns and offsets count from: 0 or 1
    bool on_gpu = false;            // all arrays, b and x too, are in the memory of the current GPU
    void* stream = nullptr;         // the cudaStream_t that the caller fills and uses them on
};

// A view of this rank's rows of a square matrix, with global row and column numbers. Entries may come in any
// order, and repeats are summed. A solver copies what it needs.
struct Matrix {
    std::int64_t rows = 0;  // that this rank owns
    Indices row_start;      // CSR: one offset for each row, and one more
    Indices row;            // triplets: each entry's row
    Indices column;
    std::span<const double> values;
    Layout layout;
    std::shared_ptr<const void> storage;  // keeps the arrays alive, if the caller does not

    static Matrix csr(Indices row_start, Indices column, std::span<const double> values, Layout layout = {}) {
        return {static_cast<std::int64_t>(row_start.size) - 1, row_start, {}, column, values, layout, {}};
    }
    static Matrix triplets(std::int64_t rows, Indices row, Indices column, std::span<const double> values,
                           Layout layout = {}) {
        return {rows, {}, row, column, values, layout, {}};
    }
    // Only a size, for a solver that is given an operator.
    static Matrix empty(std::int64_t rows, Layout layout = {}) { return triplets(rows, {}, {}, {}, layout); }
};

// This rank's share of a file's system. A is CSR from 0, with 32-bit offsets and 64-bit columns.
struct LinearSystem {
    Matrix A;
    std::int64_t first_row = 0;
    std::vector<double> b, x0;  // one vector after another; empty if the file has none
    int right_hand_sides = 0;
};

// Reads any file that `krylith solve` does. Collective; `comm` may be MPI_COMM_NULL.
KRYLITH_API LinearSystem read_system(MPI_Comm comm, const std::string& name);

// Sets y from x. Both hold this rank's rows, in the kind of memory that the matrix was given in.
using Apply = std::function<void(std::span<const double> x, std::span<double> y)>;

// Overrides the options' rtol and atol for one solve.
struct Tolerance {
    std::optional<double> rtol = {}, atol = {};
    std::span<const double> weights = {};  // positive; the residual and b are measured times these
};

// Create, set the matrix, and then update values and solve any number of times.
//
// With a communicator, every call from set_matrix on is collective. A call that throws an Error does so on
// every rank, and leaves the solver usable. One solver serves one thread at a time.
class KRYLITH_API Solver {
public:
    explicit Solver(const Options& options = {});
    explicit Solver(const Matrix& A, const Options& options = {});
    Solver(Solver&& other) noexcept;
    Solver& operator=(Solver&& other) noexcept;
    ~Solver();

    // As on the command line, such as "--max-iters 200 --precond ilut". Quotes keep a value's spaces.
    void set_options(std::string_view text);

    void set_matrix(const Matrix& A);
    // New values for the entries given to set_matrix, in the same order.
    void update_values(std::span<const double> values, Reuse reuse = Reuse::automatic);

    // Optional hints on the matrix that is set, always in host memory: a label for each row, the same for
    // those of one field; and a point for each row, one point after another.
    void set_fields(std::span<const int> labels);
    void set_coordinates(int dimensions, std::span<const double> points);

    // y = A x, in place of the matrix, which then only serves to precondition. For these three, an empty
    // function undoes the call.
    void set_operator(Apply multiply);
    // y = roughly the inverse of A, times x. It is used while the option `precond` is auto.
    void set_preconditioner(Apply precondition);
    void set_monitor(Monitor monitor);

    // x holds the initial guess, and then the best iterate. Failing to converge is no Error: see the result.
    Result solve(std::span<const double> b, std::span<double> x, const Tolerance& tolerance = {});
    // b and x hold `count` vectors, one after another. Unless a monitor is set, they are solved together.
    std::vector<Result> solve(int count, std::span<const double> b, std::span<double> x,
                              const Tolerance& tolerance = {});

private:
    friend struct FrontEnd;
    struct __attribute__((visibility("hidden"))) State;
    __attribute__((visibility("hidden"))) State& state();

    std::unique_ptr<State> state_;
};

}  // namespace krylith
