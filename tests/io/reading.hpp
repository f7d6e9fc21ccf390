#pragma once

#include <string>

#include "io/files.hpp"
#include "tests/support/support.hpp"

namespace krylith::test {

// Reads bytes from a file whose name says nothing of their format.
class Reading : public testing::Test {
protected:
    static Dense columns_of(const std::optional<Vectors>& vectors) {
        Dense columns;
        for (int k = 0; vectors && k < vectors->count; ++k) columns.push_back(whole((*vectors)[k]));
        return columns;
    }

    System system_in(const std::string& bytes, const std::string& member = "") const {
        return io::read_system(world(), folder.write("input", bytes) + member);
    }

    Dense vectors_in(const std::string& bytes, GlobalIndex rows, io::Role role = io::Role::rhs) const {
        return columns_of(io::read_vectors(world(), folder.write("input", bytes), role,
                                           Partition::even(world(), rows), "it"));
    }

    // The message, without the file's name if it starts with it.
    std::string refusal(const std::function<void()>& read) const {
        const Error error = error_of(read);
        EXPECT_EQ(error.kind(), ErrorKind::input);
        const std::string message = error.what(), path = folder.path("input");
        return message.starts_with(path) ? message.substr(path.size()) : message;
    }

    std::string refusal_of(const std::string& bytes) const {
        return refusal([&] { io::read_contents(world(), folder.write("input", bytes)); });
    }

    ScratchFolder folder;
};

}  // namespace krylith::test
