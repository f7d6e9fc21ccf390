// Which of a file's variables are meant. The root reads them, and shares them out.
#include <algorithm>
#include <filesystem>

#include "io/dumps/dumps.hpp"
#include "io/dumps/variable.hpp"
#include "io/text_line.hpp"
#include "io/vectors.hpp"

namespace krylith::io {
namespace {

constexpr int no_variable = -1;

std::vector<Variable> variables_of(const Input& input) {
    if (input.is_compressed() || input.is_member)
        throw input_error("{}: a NumPy or MATLAB file is read only as it was saved; unpack it first",
                          input.name);
    return is_numpy(input) ? numpy_variables(input) : matlab_variables(input);
}

bool is_square(const Variable& variable) { return variable.rows == variable.columns && variable.rows > 1; }

// A stated shape may be too large to multiply out.
bool has_several_values(const Variable& variable) {
    const auto [shorter, longer] = std::minmax(variable.rows, variable.columns);
    return shorter > 0 && longer > 1;
}

class Workspace {
public:
    Workspace(const Communicator& comm, const Input& input) : comm_(comm), input_(input) {
        if (comm.is_root()) all_ = variables_of(input);
    }

    // The sparse matrix; or else the square one.
    int matrix() const {
        return on_root([&] {
            if (const int named = find(input_.object); named != no_variable) return named;
            const std::vector<int> sparse =
                those([](const Variable& v) { return v.is_sparse && v.columns > 1; });
            return only(sparse.empty() ? those(is_square) : sparse, "matrices");
        });
    }

    // By its usual name, beside the matrix if there is one.
    int companion(int matrix, Role role) const {
        return on_root([&] {
            const std::vector<int> found = those([&](const Variable& v) {
                const std::filesystem::path path = v.path;
                const std::string name = lower_case(path.filename().string());
                const bool is_named = role == Role::rhs ? name == "b" || name == "rhs"
                                                        : name == (role == Role::guess ? "x0" : "x");
                if (!is_named || matrix == no_variable) return is_named;
                const Variable& A = all_[matrix];
                return path.parent_path() == std::filesystem::path(A.path).parent_path() && !is_square(v) &&
                       &v != &A && (v.rows == A.rows || (v.rows == 1 && v.columns == A.rows));
            });
            return only(found, "such vectors");
        });
    }

    int vectors(Role role) const {
        int found = on_root([&] { return find(input_.object); });
        if (found == no_variable) found = companion(no_variable, role);
        if (found == no_variable && role == Role::guess) found = companion(no_variable, Role::solution);
        if (found != no_variable) return found;
        return on_root([&] {
            const int lone = only(those([&](const Variable& v) {
                                      return !is_square(v) && (all_.size() == 1 || has_several_values(v));
                                  }),
                                  "arrays");
            if (lone == no_variable)
                throw input_error("{}: holds no {}; it has {}", input_.name, name_of(role), listing());
            return lone;
        });
    }

    bool is_vector(int number) const {
        return on_root([&] {
                   return !all_[number].is_sparse && all_[number].rows != all_[number].columns ? 1 : 0;
               }) == 1;
    }

    RowBlock read(int number, int threads) const {
        Entries entries;
        std::array<GlobalIndex, 2> shape{};
        if (comm_.is_root()) {
            const Variable& variable = all_[number];
            shape = {variable.rows, variable.columns};
            entries.is_complex = variable.is_complex;
            require_numberable(input_.name, variable.rows, variable.columns * (variable.is_complex ? 2 : 1));
            variable.add_entries(entries);
            require_plausible_shape(input_.name, variable.rows, variable.columns, entries.count());
        }
        comm_.broadcast(shape);
        comm_.broadcast(entries.is_complex);
        return assemble(comm_, std::move(entries), shape[0], shape[1], input_.name, threads);
    }

private:
    template <class Choose>
    int on_root(const Choose& choose) const {
        int number = comm_.is_root() ? choose() : no_variable;
        comm_.broadcast(number);
        return number;
    }

    // Within the struct that the input's object names, if it names one.
    std::vector<int> those(const std::function<bool(const Variable&)>& is_wanted) const {
        std::vector<int> found;
        for (int k = 0; k < std::ssize(all_); ++k)
            if (all_[k].path.starts_with(input_.object + '/') && is_wanted(all_[k])) found.push_back(k);
        return found;
    }

    int find(const std::string& path) const {
        if (path.empty()) return no_variable;
        const auto found = std::ranges::find(all_, path, &Variable::path);
        if (found != all_.end()) return static_cast<int>(found - all_.begin());
        if (those([](const Variable&) { return true; }).empty())
            throw input_error("{}: there is no {}; it has {}", input_.name, path, listing());
        return no_variable;
    }

    int only(const std::vector<int>& found, const char* kind) const {
        if (found.size() <= 1) return found.empty() ? no_variable : found.front();
        std::vector<std::string> paths;
        paths.reserve(found.size());
        for (const int k : found) paths.push_back(all_[k].path);
        throw input_error("{0}: holds several {1}: {2}; name one, as in {0}:{3}", input_.name, kind,
                          listed(paths), paths.front());
    }

    std::string listing() const {
        std::vector<std::string> paths;
        for (const Variable& variable : all_) paths.push_back(variable.path);
        return paths.empty() ? "no array of numbers" : listed(paths);
    }

    const Communicator& comm_;
    const Input& input_;
    std::vector<Variable> all_;  // on the root
};

}  // namespace

void add_within(Entries& entries, const Variable& variable, const std::string& place, GlobalIndex i,
                GlobalIndex j, Complex value) {
    if (i < 0 || i >= variable.rows || j < 0 || j >= variable.columns)
        throw input_error("{}: row {}, column {} (counting from 0) is outside the shape, {} by {}", place, i,
                          j, variable.rows, variable.columns);
    entries.add_value(i, j, value);
}

void require_offsets(const std::string& place, GlobalIndex count, GlobalIndex entries,
                     const std::function<GlobalIndex(GlobalIndex)>& offset) {
    for (GlobalIndex k = 0; k < count; ++k)
        if (offset(k) > entries || (k == 0 ? offset(0) != 0 : offset(k) < offset(k - 1)))
            throw input_error(
                "{}: the offsets must rise from 0 to at most the {} entries, and do not at position {}",
                place, entries, k);
}

bool holds_one_vector_variable(const Input& input) {
    const std::vector<Variable> all = variables_of(input);
    return all.size() == 1 && !all[0].is_sparse && !is_square(all[0]);
}

Contents read_variables(const Communicator& comm, const Input& input, int threads) {
    const Workspace workspace(comm, input);
    const int matrix = workspace.matrix();
    if (matrix == no_variable || workspace.is_vector(matrix))
        return {
            .b = dense_columns(comm, workspace.read(workspace.vectors(Role::rhs), threads), input.name, 0)};
    Contents contents{workspace.read(matrix, threads)};
    const GlobalIndex vouched = rows_vouched_for(comm, *contents.A);
    for (const auto& [role, vectors] :
         {std::pair{Role::rhs, &contents.b}, {Role::guess, &contents.x0}, {Role::solution, &contents.x}})
        if (const int found = workspace.companion(matrix, role); found != no_variable)
            *vectors =
                fit_to_rows(comm, dense_columns(comm, workspace.read(found, threads), input.name, vouched),
                            contents.A->partition, input.name, "save it again");
    return contents;
}

Vectors read_variable_vectors(const Communicator& comm, const Input& input, Role role, GlobalIndex rows) {
    const Workspace workspace(comm, input);
    return dense_columns(comm, workspace.read(workspace.vectors(role), 1), input.name, rows);
}

}  // namespace krylith::io
