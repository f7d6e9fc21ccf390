#include "io/hdf5/choice.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "io/hdf5/sparse.hpp"
#include "io/text_line.hpp"

namespace krylith::io::hdf5 {
namespace {

// In the order of Role.
constexpr std::array<const char*, 3> vector_names{"b", "x0", "x"};

bool has_vector_name(const Object& object) { return std::ranges::count(vector_names, object.name()) > 0; }

bool is_dense_matrix(const Object& object) {
    if (!is_dense(object) || has_vector_name(object)) return false;
    const DenseShape shape = dense_shape(object);
    return shape.length == shape.count && shape.count > 1;
}

bool is_matrix(const Object& object) { return is_sparse(object) || is_dense_matrix(object); }

std::string group_around(const std::string& path) { return std::filesystem::path(path).parent_path(); }

// The paths of what a file holds, for choosing one and for messages.
struct Catalogue {
    std::vector<std::string> matrices, arrays;
    bool has_lone_array = false;  // and no matrix

    // What only a soft link reaches, in another file, counts if the file has no matrix otherwise.
    explicit Catalogue(const Object& root) : Catalogue(root, root.all_paths()) {
        if (!matrices.empty()) return;
        Catalogue linked(root, root.soft_links());
        matrices = std::move(linked.matrices);
        if (!arrays.empty()) return;
        arrays = std::move(linked.arrays);
        has_lone_array = linked.has_lone_array;
    }

    Catalogue(const Object& root, const std::vector<std::string>& paths) {
        std::vector<std::string> dense_matrices;
        std::string inside_matrix = "//";
        for (const std::string& path : paths) {
            // MATLAB keeps the parts of cells and objects in /#refs# and /#subsystem#.
            if (path.starts_with("/#") || path.starts_with(inside_matrix)) continue;
            const auto object = root.find(path);
            if (!object) continue;
            if (is_sparse(*object)) {
                (has_vector_name(*object) ? arrays : matrices).push_back(path);
                inside_matrix = path + "/";
            } else if (is_dense(*object)) {
                arrays.push_back(path);
                if (is_dense_matrix(*object)) dense_matrices.push_back(path);
            }
        }
        if (matrices.empty()) matrices = dense_matrices;
        has_lone_array = matrices.empty() && arrays.size() == 1;
    }

    std::string text() const {
        if (matrices.empty() && arrays.empty()) return "it holds no matrix and no array of numbers";
        if (matrices.empty()) return "its arrays are " + listed(arrays);
        return "its matrices are " + listed(matrices) +
               (arrays.empty() ? "" : ", and its arrays " + listed(arrays));
    }
};

Object open_named(const Object& root, const std::string& name) {
    std::optional<Object> object = root.find(name);
    if (!object) throw input_error("{}: there is no {}; {}", root.place.file, name, Catalogue(root).text());
    return std::move(*object);
}

std::optional<Object> find_vectors(const Object& group, Role role) {
    std::optional<Object> object = group.find(vector_names[static_cast<int>(role)]);
    return object && (is_dense(*object) || is_sparse(*object)) ? std::move(object) : std::nullopt;
}

std::optional<Object> find_own_vectors(const Object& root, const Object& matrix, Role role) {
    if (std::optional<Object> inside = find_vectors(matrix, role)) return inside;
    return find_vectors(open_named(root, group_around(matrix.place.path)), role);
}

Choice choose_named(const Object& root, const std::string& name) {
    Object object = open_named(root, name);
    if (is_matrix(object)) return {std::move(object), true};
    if (!object.is_dataset())
        throw input_error("{}: {} is a group with no indptr, indices and data; {}", root.place.file,
                          object.place.path, Catalogue(root).text());
    return {.lone_array = std::move(object)};
}

// If /A is a link to the matrix, the vectors beside the link serve a matrix with no b of its own.
Choice choose_only_matrix(const Object& root, const std::string& path) {
    Object matrix = open_named(root, path);
    const std::optional<Object> A = path == "/A" ? std::nullopt : root.follow("A");
    const bool needs_root = A && A->identity() == matrix.identity() && root.follow("b") &&
                            !find_own_vectors(root, matrix, Role::rhs);
    return {.matrix = std::move(matrix), .other_group = needs_root ? "/" : ""};
}

// A file that keeps several matrices may point to one with /A.
Choice choose_among(const Object& root, const std::vector<std::string>& matrices) {
    if (std::optional<Object> A = root.follow("A"); A && is_matrix(*A)) {
        const bool is_soft = std::ranges::count(root.soft_links(), "/A") > 0;
        const auto other = std::ranges::find_if(matrices, [&](const std::string& path) {
            return path != "/A" && open_named(root, path).identity() == A->identity();
        });
        if (other != matrices.end())
            return is_soft ? Choice{.matrix = open_named(root, *other), .other_group = "/"}
                           : Choice{.matrix = std::move(A), .other_group = group_around(*other)};
        if (is_soft) return {std::move(A)};
    }
    throw input_error("{0}: holds several matrices: {1}; name one, as in {0}:{2}", root.place.file,
                      listed(matrices), matrices[0]);
}

Role role_of_lone(const Object& array) {
    return array.name() == "x" ? Role::solution : array.name() == "x0" ? Role::guess : Role::rhs;
}

}  // namespace

bool is_from_matlab(const Object& object) { return object.has_attribute("MATLAB_class"); }

// MATLAB stores text as integers, and an empty array as its shape.
bool is_dense(const Object& object) {
    if (!object.is_dataset() || object.has_attribute("MATLAB_empty")) return false;
    return object.text_attribute("MATLAB_class") != "char" &&
           (object.holds_numbers() || object.type_class() == H5T_COMPOUND);
}

DenseShape dense_shape(const Object& dataset) {
    const std::vector<GlobalIndex> shape = dataset.shape();
    if (shape.size() == 1) return {shape[0]};
    if (shape.size() != 2) return {0, 0};
    // Other software saves one vector as a row or as a column alike.
    const bool ours = Object::root_of(dataset.place.file).has_attribute("krylith_format");
    const bool transposed = is_from_matlab(dataset) ? shape[1] != 1 : shape[0] == 1 && !ours;
    return transposed ? DenseShape{shape[1], shape[0], 1} : DenseShape{shape[0], shape[1], 0};
}

Object open_root(const std::string& path) {
    Object root = Object::root_of(path);
    if (const auto version = root.sizes("krylith_format", 1); version && version->front() > format_version)
        throw input_error(
            "{}: krylith_format is {}, but this version of Krylith reads up to {}; use a newer one", path,
            version->front(), format_version);
    return root;
}

Object choose_vectors(const Object& root, const std::string& object, Role role) {
    if (!object.empty()) return open_named(root, object);
    if (auto found = find_vectors(root, role)) return std::move(*found);
    // An earlier solution is the usual initial guess.
    if (auto x = find_vectors(root, Role::solution); x && role == Role::guess) return std::move(*x);
    const Catalogue catalogue(root);
    if (!catalogue.has_lone_array)
        throw input_error("{0}: there is no /{1}; {2}; name an array as {0}:/NAME", root.place.file,
                          vector_names[static_cast<int>(role)], catalogue.text());
    return open_named(root, catalogue.arrays[0]);
}

std::optional<ChosenVectors> Choice::vectors(const Object& root, Role role) const {
    if (lone_array) {
        if (role != role_of_lone(*lone_array)) return std::nullopt;
        return ChosenVectors{open_named(root, lone_array->place.path)};
    }
    std::optional<Object> own = matrix ? find_own_vectors(root, *matrix, role) : find_vectors(root, role);
    if (!own) {
        if (other_group.empty()) return std::nullopt;
        std::optional<Object> other = find_vectors(open_named(root, other_group), role);
        return other ? std::optional(ChosenVectors{std::move(*other), true}) : std::nullopt;
    }
    if (!matrix) return ChosenVectors{std::move(*own)};
    if (own->place.path == matrix->place.path) return std::nullopt;
    // They may belong to another matrix, and a MATLAB workspace uses x for many things.
    const bool may_be_unrelated =
        (is_named && matrix->name() != "A") || (role == Role::solution && is_from_matlab(*own));
    return ChosenVectors{std::move(*own), may_be_unrelated};
}

Choice choose_contents(const Object& root, const std::string& object) {
    if (!object.empty()) return choose_named(root, object);
    const Catalogue catalogue(root);
    if (catalogue.matrices.size() == 1) return choose_only_matrix(root, catalogue.matrices[0]);
    if (catalogue.matrices.size() > 1) return choose_among(root, catalogue.matrices);
    root.find("A");  // Throws if it is a link that leads nowhere.
    for (const Role role : {Role::rhs, Role::guess, Role::solution})
        if (find_vectors(root, role)) return {};
    if (!catalogue.has_lone_array)
        throw input_error("{}: no sparse matrix, b, x0 or x was found; {}", root.place.file,
                          catalogue.text());
    return choose_named(root, catalogue.arrays[0]);
}

}  // namespace krylith::io::hdf5
