#pragma once

#include "io/files.hpp"
#include "io/hdf5/object.hpp"

// Which objects of a file a name means. Nothing here reads their values, or is collective.
namespace krylith::io::hdf5 {

bool is_from_matlab(const Object& object);
bool is_dense(const Object& object);

// A 1-D or 2-D dataset as vectors: `count` of them, each `length` long along `axis`.
struct DenseShape {
    GlobalIndex length = 0, count = 1;
    int axis = 0;
};

DenseShape dense_shape(const Object& dataset);

// Refuses a format that is too new.
Object open_root(const std::string& path);

// In both functions, `object` is a path within the file, or empty to take what the file holds.
Object choose_vectors(const Object& root, const std::string& object, Role role);

struct ChosenVectors {
    Object object;
    bool may_be_unrelated = false;  // to the matrix, so that another length is no error
};

struct Choice {
    std::optional<Object> matrix{};
    bool is_named = false;
    std::string other_group{};  // around another name of the matrix, if its vectors may lie there
    std::optional<Object> lone_array{};

    std::optional<ChosenVectors> vectors(const Object& root, Role role) const;
};
Choice choose_contents(const Object& root, const std::string& object);

}  // namespace krylith::io::hdf5
