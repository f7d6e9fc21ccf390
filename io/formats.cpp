#include "io/formats.hpp"

#include "io/dumps/dumps.hpp"
#include "io/harwell_boeing/harwell_boeing.hpp"
#include "io/matrix_market/header.hpp"
#include "io/matrix_market/matrix_market.hpp"
#include "io/petsc/petsc.hpp"
#include "io/tar/tar.hpp"
#include "io/text_file.hpp"
#include "io/text_line.hpp"
#include "io/vectors.hpp"

namespace krylith::io {
namespace {

Contents as_contents(System system) {
    return {std::move(system.A), std::move(system.b), std::move(system.x0), std::move(system.x),
            std::move(system.note)};
}

// Only among the comments that open the text: a script or a README may quote a banner.
bool has_banner(std::string_view text) {
    if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
    for (std::string_view word; !text.empty() && (word.empty() || starts_comment(word[0]));) {
        std::string_view line = take_line(text);
        word = take_word(line);
        if (word.starts_with('%') && lower_case(word).ends_with("%matrixmarket")) return true;
    }
    return false;
}

// Nothing if the input has none of the other formats.
std::optional<System> unless_matrix_market(const Communicator& comm, const Input& input, int threads) {
    if (is_tar(input)) return read_tar(comm, input, threads);
    if (is_petsc(input)) return read_petsc(comm, input);
    if (is_harwell_boeing(input)) return read_harwell_boeing(comm, input, threads);
    if (has_variables(input)) return as_system(read_variables(comm, input, threads), input.name);
    if (is_hypre_vector(input)) return as_system({}, input.name);
    if (is_hypre_matrix(input)) return System{read_hypre(comm, input, threads)};
    if (looks_like_triplets(input)) return read_triplets(comm, input, threads);
    return std::nullopt;
}

}  // namespace

bool declares_format(const Input& input) {
    return !is_tar(input) &&
           (is_petsc(input) || is_harwell_boeing(input) || has_banner(start_as_text(input)));
}

bool holds_several_things(const Input& input) {
    if (is_petsc_vector(input)) return !ends_with_its_vectors(input);
    if (is_tar(input) || is_petsc(input) || is_harwell_boeing(input)) return true;
    try {
        if (has_variables(input)) return !holds_one_vector_variable(input);
        return read_matrix_market_header(input).has_appendix();
    } catch (const Error&) {
        return false;  // Nothing can be read from it.
    }
}

System as_system(Contents held, const std::string& name) {
    if (!held.A) throw input_error("{}: holds vectors, but no matrix; give it as --rhs or --x0", name);
    return {std::move(*held.A), std::move(held.b), std::move(held.x0), std::move(held.x)};
}

// Matrix Market comes last in each, because its reader says what is wrong with a file of no known format.

System system_in(const Communicator& comm, const Input& input, int threads) {
    if (std::optional<System> system = unless_matrix_market(comm, input, threads)) return std::move(*system);
    return read_matrix_market(comm, input, threads);
}

Contents contents_of(const Communicator& comm, const Input& input, int threads) {
    if (is_petsc_vector(input)) return {.b = read_petsc_vectors(comm, input, Role::rhs, 0)};
    if (has_variables(input)) return read_variables(comm, input, threads);
    if (is_hypre_vector(input)) return {.b = vectors_in(comm, input, Role::rhs, 0, threads)};
    if (std::optional<System> system = unless_matrix_market(comm, input, threads))
        return as_contents(std::move(*system));
    return read_matrix_market_contents(comm, input, threads);
}

Vectors vectors_in(const Communicator& comm, const Input& input, Role role, GlobalIndex rows, int threads) {
    if (is_tar(input)) return read_tar_vectors(comm, input, role, rows, threads);
    if (is_petsc(input)) return read_petsc_vectors(comm, input, role, rows);
    if (is_harwell_boeing(input))
        return vectors_in_role(comm, read_harwell_boeing(comm, input, threads, rows), role, input.name, rows);
    if (has_variables(input)) return read_variable_vectors(comm, input, role, rows);
    if (is_hypre_vector(input))
        return dense_columns(comm, read_hypre(comm, input, threads), input.name, rows);
    return read_matrix_market_vectors(comm, input, role, rows, threads);
}

}  // namespace krylith::io
