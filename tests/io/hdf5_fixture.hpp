#pragma once

#include "io/hdf5/hdf5.hpp"
#include "tests/io/hdf5_files.hpp"
#include "tests/support/support.hpp"

namespace krylith::test {

using Edit = std::function<void(const Hdf5Builder&)>;

inline const Dense square{{1, 2, 0}, {0, 3, 0}, {4, 0, 5}}, transpose{{1, 0, 4}, {2, 3, 0}, {0, 0, 5}};

template <class T>
T present(const std::optional<T>& value) {
    if (!value) throw std::runtime_error("something is missing from what was read");
    return *value;
}

class Hdf5 : public testing::Test {
protected:
    void build(const Edit& edit) const {
        world().collectively([&] {
            world().agree();
            if (world().is_root()) edit(Hdf5Builder(path));
        });
    }
    // `square` in /A, and then the edit.
    void build_square(const Edit& edit) const {
        build([&](const Hdf5Builder& file) {
            file.matrix("/A", {3, 3}, {0, 2, 3, 5}, {0, 1, 1, 0, 2}, {1, 2, 3, 4, 5});
            file.text("/A", "encoding-type", "csr_matrix");
            edit(file);
        });
    }
    io::Contents read(const std::string& object = "", io::Layout layout = io::Layout::unstated) const {
        return io::read_hdf5(world(), path, object, {layout});
    }
    Dense matrix(const std::string& object = "", io::Layout layout = io::Layout::unstated) const {
        return dense(present(read(object, layout).A));
    }
    std::string refusal(const std::string& object = "", io::Layout layout = io::Layout::unstated) const {
        const Error error = error_of([&] { read(object, layout); });
        EXPECT_EQ(error.kind(), ErrorKind::input);
        EXPECT_THAT(error.what(), testing::StartsWith(path));
        return error.what();
    }
    std::string refusal_after(const Edit& edit) const {
        build_square(edit);
        return refusal();
    }
    std::string refusal_with(const char* dataset, const std::vector<double>& values,
                             hid_t type = H5T_STD_I64LE) const {
        return refusal_after([&](auto& file) { file.dataset(dataset, values, type); });
    }

    ScratchFolder folder;
    std::string path = folder.path("a file.h5");
};

}  // namespace krylith::test
