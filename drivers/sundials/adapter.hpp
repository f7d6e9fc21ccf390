#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <krylith/krylith.hpp>
#include <krylith/sundials.h>

// What the solvers for each kind of SUNDIALS matrix share.
namespace krylith {

// CVODE and IDA take a code that they do not list for success. They list all of these.
inline constexpr int success = 0;
inline constexpr int not_converged =
    SUNLS_CONV_FAIL;  // they try again, with a new Jacobian or a shorter step
inline constexpr int not_finite = SUNLS_PACKAGE_FAIL_REC;  // likewise
#if SUNDIALS_VERSION_MAJOR >= 7
inline constexpr int bad_input = SUN_ERR_ARG_INCOMPATIBLE, machine_failed = SUN_ERR_EXT_FAIL;
#else
inline constexpr int bad_input = SUNLS_ILL_INPUT, machine_failed = SUNLS_PACKAGE_FAIL_UNREC;
#endif

// Of fixed size, since it must also say that memory has run out.
using Message = std::array<char, 1024>;

inline int fail(Message& message, int code, const char* text) {
    std::snprintf(message.data(), message.size(), "%s", text);
    return code;
}

inline void require(bool condition, const char* name, const char* demand) {
    if (!condition) throw Error(ErrorKind::input, std::string(name) + " must " + demand);
}

inline void require_square(sunindextype rows, sunindextype columns, sunindextype of_y) {
    if (rows != of_y || columns != of_y)
        throw Error(ErrorKind::input, "A is " + std::to_string(rows) + " by " + std::to_string(columns) +
                                          ", but y has " + std::to_string(of_y) + " values");
}

inline std::size_t entries_in_use(std::span<const sunindextype> start, sunindextype room) {
    require(start.front() == 0 && std::ranges::is_sorted(start) && start.back() <= room, "A's index pointers",
            "rise from 0 to at most the entries that A has room for");
    return start.back();
}

inline bool all_finite(std::span<const double> values) {
    return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

// The part of a sparse matrix's arrays that is in use.
struct Entries {
    bool by_rows;
    std::span<const sunindextype> start, index;  // on the host
    Matrix as_csr;                               // where the matrix lies
};

// The pattern that a solver was last given. An empty one matches none.
struct PatternCopy {
    bool by_rows = true;
    std::vector<sunindextype> start, index;

    static PatternCopy of(const Entries& A) {
        return {A.by_rows, {A.start.begin(), A.start.end()}, {A.index.begin(), A.index.end()}};
    }
    bool matches(const Entries& A) const {
        return A.by_rows == by_rows && std::ranges::equal(A.start, start) &&
               std::ranges::equal(A.index, index);
    }
};

// The way to vectors and matrices in one kind of memory. Each call throws an input error for another kind.
class Storage {
public:
    virtual ~Storage() = default;
    virtual std::span<double> values_of(N_Vector vector, const char* name) const = 0;
    virtual void check(SUNMatrix A, sunindextype rows) const = 0;
    // Valid until the next call.
    virtual Entries entries_of(SUNMatrix A) = 0;
    virtual bool are_finite(std::span<const double> values) const = 0;
};

// The content of a SUNLinearSolver. The calls return SUNDIALS's codes, or throw.
class Adapter {
public:
    Message error{};
    std::string warnings;  // outlast later solves, since an integrator makes many before its caller can look
    int last_flag = success;

    virtual ~Adapter() = default;
    virtual void set_operations(SUNLinearSolver_Ops ops) const = 0;  // beyond those that all have
    virtual void set_options(const char* options) = 0;
    virtual int set_up(SUNMatrix A) = 0;
    virtual int solve(N_Vector x, N_Vector b, double tolerance) = 0;
};

inline Adapter& adapter(SUNLinearSolver solver) { return *static_cast<Adapter*>(solver->content); }

std::unique_ptr<Adapter> sparse_adapter(std::unique_ptr<Storage> storage, N_Vector y, SUNMatrix A);
// Only where SUNDIALS has CUDA.
std::unique_ptr<Adapter> cuda_adapter(N_Vector y, SUNMatrix A);

}  // namespace krylith
