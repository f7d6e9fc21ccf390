#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "solver/core/description.hpp"
#include "solver/core/preconditioner.hpp"

// All that the rest of the solver knows of a method is its Factory.
namespace krylith {

// What has been learnt of a matrix in building for it.
struct Singularity {
    bool is_found = false;
    std::string deficiency;  // the rows and columns to blame, if it lies in the pattern
};

// The same on every rank. With neither M nor a flaw, it stands for the identity.
template <class T>
struct Built {
    std::unique_ptr<Preconditioner<T>> M;
    std::string flaw;  // why the method does not suit this matrix
    Singularity singularity;
    bool wants_matching = false;  // in full, where it was skipped or kept symmetric
};

// One rank's share of a matrix, or the whole.
struct MatrixSize {
    double rows = 0, entries = 0;
    int block_size = 1;
};

// About the most memory that building takes, in bytes.
struct Cost {
    double on_device = 0, on_host = 0;
};

// The work of a solve, where the method suits the matrix.
struct Effort {
    double setup = 0, iteration = 1;  // in products with the matrix
    int launches = 5;                 // of GPU kernels, in an iteration
    int iterations = 300;
    bool is_set_up_by_one_thread = false;  // on each rank's host
};

// The option METHOD.NAME. It takes one of `words`, of which the first is the default; or else a number.
struct Parameter {
    const char* name;
    const char* help;
    std::vector<const char*> words;
    std::optional<double> standard;  // empty where the method decides
    double least = 0, most = 0;
    bool is_whole = false;
};

struct Factory;

// A place for another method, chosen by the option METHOD.NAME, whose own options follow after a second dot.
struct Role {
    const char* name;
    const char* help;
    const char* standard;
    bool Factory::*qualification;
};

// How the ranks share a method's work, which decides whether it pays to partition the graph.
enum class Locality {
    any_rows,    // only the size of the halos matters
    subdomains,  // each rank solves for its own rows, so strong couplings should not be cut
    one_rank,
    by_parts,  // the methods inside it partition their own matrices
};

struct Factory {
    template <class T>
    using Build = Built<T> (*)(const Problem<T>&, const Description&);

    const char* name;
    Build<double> build;                  // collective
    Build<float> build_single = nullptr;  // for use within a single-precision method
    Cost (*estimate)(const MatrixSize&, const Description&);
    Effort effort;
    // Throws an input error for a problem that is plainly beyond it, before any time goes into preparing
    // that.
    void (*require_feasible)(const Problem<double>&, const Description&) = nullptr;
    std::vector<Parameter> parameters;
    std::vector<Role> roles;

    bool needs_diagonal = false;                       // a weak one has to be mended by matching
    bool (*needs_scaling)(const Diagonal&) = nullptr;  // of a strong one, to 1
    bool uses_symmetry = false;  // and pivots, so a matrix that has some is only scaled, and its columns stay
    bool is_natively_complex = false;  // so a real form has to stay one, whatever is done to it
    Locality locality = Locality::any_rows;
    bool multiplies_by_matrix = false;  // by the problem's own, so it is refreshed whenever the values change
    bool is_exact = false;
    bool keeps_symmetry = false;   // so that CG can use it
    bool is_reproducible = false;  // its bits do not depend on how the ranks share the rows
    bool can_smooth = false;
    bool can_be_named = true;  // by the option precond
};

// In the order of the list in solver/CMakeLists.txt.
std::span<const Factory> factories();
const Factory& factory_of(std::string_view method);

template <class T>
Built<T> build(const Problem<T>& problem, const Description& description) {
    const Factory& factory = factory_of(description.method);
    if constexpr (std::is_same_v<T, float>)
        return factory.build_single(problem, description);
    else
        return factory.build(problem, description);
}

inline Cost estimate(const MatrixSize& size, const Description& description) {
    return factory_of(description.method).estimate(size, description);
}

}  // namespace krylith
