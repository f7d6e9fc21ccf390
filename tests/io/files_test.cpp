#include "io/files.hpp"

#include <array>

#include <fcntl.h>
#include <sys/stat.h>

#include "io/assembly.hpp"
#include "io/output_file.hpp"
#include "solver/errors.hpp"
#include "tests/io/expected.hpp"
#include "tests/io/no_room.hpp"
#include "tests/support/support.hpp"

namespace krylith::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Files : public testing::Test {
protected:
    static void on_root(const std::function<void()>& work) {
        world().agree();
        if (world().is_root()) work();
        world().agree();
    }

    std::ptrdiff_t files_in_folder() const {
        std::ptrdiff_t count = 0;
        on_root([&] { count = std::distance(fs::directory_iterator(folder.path("")), {}); });
        return world().sum(count);
    }

    ScratchFolder folder;
};

// Those that are read as HDF5 are in hdf5_test.cpp.
TEST_F(Files, ThirdPartyFilesGiveTheirChecksums) {
    const std::vector<Expected> files = expected_files("");
    if (files.empty()) GTEST_SKIP() << "no third-party data";
    for (const Expected& file : files) {
        if (file.file.starts_with("hdf5/") && !file.refused) continue;
        SCOPED_TRACE(file.file);
        if (file.refused) {
            const Error error = error_of([&] { io::read_system(world(), file.path); });
            EXPECT_EQ(error.kind(), ErrorKind::input);
            EXPECT_THAT(error.what(), testing::StartsWith(file.path + ":"));
            continue;
        }
        const System system = io::read_system(world(), file.path);
        if (file.object == "rhs")
            expect_checksums(system.b.value_or(Vectors{}), file);
        else if (file.object == "solution" || file.object == "x0")
            expect_checksums(system.x0.value_or(Vectors{}), file);
        else
            expect_checksums(system.A, file);
    }
}

TEST_F(Files, InputsThatAreNotFilesAreNamed) {
    on_root([&] { mkfifo(folder.path("pipe").c_str(), 0600); });
    folder.write("a.mtx", "1\n");
    for (const auto& [name, cause] :
         {std::pair{"missing.mtx", "missing.mtx: cannot be read: No such file"},
          {"", "this is a folder"},
          {"pipe", "a pipe or a device"},
          {"a.mtx:/A", "only an HDF5, NumPy or MATLAB file or a tar archive has objects such as /A"}}) {
        const std::string path = folder.path(name);
        const Error error = error_of([&] { io::read_system(world(), path); });
        EXPECT_EQ(error.kind(), ErrorKind::input);
        EXPECT_THAT(error.what(), HasSubstr(cause));
    }
}

TEST_F(Files, AColonMayBePartOfAPath) {
    on_root([&] { fs::create_directory(folder.path("run:")); });
    const std::string path = folder.write("run:/a.h5", "%%MatrixMarket matrix array real general\n1 1\n5\n");
    EXPECT_EQ(io::path_of(path), path);
    EXPECT_EQ(io::path_of(path + ":/group/A"), path);
    EXPECT_EQ(io::path_of("missing.h5:/A"), "missing.h5");
    EXPECT_EQ(dense(io::read_system(world(), path).A), Dense{{5}});  // by its content, not its name
}

TEST_F(Files, UnwritableOutputsAreFoundBeforehand) {
    on_root([&] {
        fs::create_directory(folder.path("folder.mtx"));
        fs::create_symlink("loop.mtx", folder.path("loop.mtx"));
    });
    for (const std::string& name : {std::string("folder.mtx"), std::string("missing/x.mtx"),
                                    std::string("loop.mtx"), std::string(300, 'x') + ".mtx"}) {
        const Error error = error_of([&] { io::require_writable(world(), folder.path(name)); });
        EXPECT_EQ(error.kind(), ErrorKind::machine);
        EXPECT_THAT(error.what(), HasSubstr(name + ": cannot be written"));
    }
    const Error unknown = error_of([&] { io::require_writable(world(), folder.path("x.dat")); });
    EXPECT_EQ(unknown.kind(), ErrorKind::input);
    EXPECT_THAT(unknown.what(), HasSubstr(".mtx, .mtx.gz"));

    io::require_writable(world(), folder.path("x.mtx"));
    io::require_writable_path(world(), folder.path("x.dat"));
    EXPECT_EQ(files_in_folder(), 2);
}

TEST_F(Files, AFailureOnOneRankLeavesTheOldFile) {
    const std::string path = folder.write("x.txt", "old");
    error_of([&] {
        world().collectively([&] {
            io::OutputFile file(world(), path);
            if (world().is_root()) file.write("new");
            if (world().rank() == world().size() - 1) throw machine_error("failed");
            file.commit();
        });
    });
    EXPECT_EQ(folder.read("x.txt"), "old");
    EXPECT_EQ(files_in_folder(), 1);
}

// A limit on the size of files stands in for the disk's.
TEST_F(Files, AFullDiskIsAMachineErrorThatLeavesTheOldFile) {
    const io::Contents contents{rows_of({{1, 2}, {3, 4}})};
    for (const char* name : {"A.mtx", "A.mtx.gz"}) {
        const std::string path = folder.write(name, "old");
        const Error error = error_with_room_for(70, [&] { io::write_contents(world(), path, contents); });
        EXPECT_EQ(error.kind(), ErrorKind::machine);
        EXPECT_EQ(error.what(), path + ": cannot be written: File too large");
        EXPECT_EQ(folder.read(name), "old");
    }
    EXPECT_EQ(files_in_folder(), 2);
}

TEST_F(Files, LinksAreFollowedAndPermissionsKept) {
    const std::string target = folder.write("target", "old"), link = folder.path("link");
    const fs::perms usual = fs::status(target).permissions(),
                    secret = fs::perms::owner_read | fs::perms::owner_write;
    on_root([&] {
        fs::permissions(target, secret);
        fs::create_symlink("target", link);
    });
    io::write_text(world(), link, "new");
    EXPECT_TRUE(fs::is_symlink(link));
    EXPECT_EQ(folder.read("target"), "new");
    EXPECT_EQ(fs::status(target).permissions(), secret);
    io::write_text(world(), folder.path("fresh"), "new");
    EXPECT_EQ(fs::status(folder.path("fresh")).permissions(), usual);
}

TEST_F(Files, APipeIsWrittenInPlace) {
    const std::string path = folder.path("pipe");
    on_root([&] { mkfifo(path.c_str(), 0600); });
    io::require_writable_path(world(), path);  // does not wait for a reader
    io::Descriptor reader;
    on_root([&] { reader = io::Descriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK)); });
    io::write_text(world(), path, "text");
    on_root([&] {
        std::array<char, 8> text{};
        EXPECT_EQ(read(reader.number(), text.data(), text.size()), 4);
        EXPECT_STREQ(text.data(), "text");
    });
    EXPECT_TRUE(fs::is_fifo(path));
}

// As /dev/stdout is when the shell has sent it to a file.
TEST_F(Files, AnOpenDescriptorKeepsWhatWasWrittenToIt) {
    const io::Descriptor log(open(folder.write("log", "").c_str(), O_WRONLY));
    on_root([&] { EXPECT_EQ(write(log.number(), "a", 1), 1); });
    io::write_text(world(), "/dev/fd/" + std::to_string(log.number()), "b");
    on_root([&] { EXPECT_EQ(write(log.number(), "c", 1), 1); });
    EXPECT_EQ(folder.read("log"), "abc");
}

// Enough entries on each rank for several slabs and rounds of exchange.
TEST(Assembly, LargeInputsGiveTheSameRowsInAnyOrder) {
    const GlobalIndex rows = GlobalIndex{900'000} * world().size(), far = io::largest_dimension - 1;
    for (const GlobalIndex stride : {1, 104'729}) {
        // Each row gets 1e17, -1e17 and its own number in one place, which sum to that only in this order.
        const Partition mine = Partition::even(world(), 4 * rows);
        io::Entries entries;
        for (GlobalIndex k = mine.first(); k < mine.end(); ++k) {
            const GlobalIndex row = (stride == 1 ? k / 4 : k * stride) % rows,
                              turn = stride == 1 ? k % 4 : k / rows;
            const double values[] = {5, 1e17, -1e17, static_cast<double>(row)};
            entries.add(row, turn == 0 ? far : row, values[turn]);
        }
        const RowBlock A = io::assemble(world(), std::move(entries), rows, far + 1, "", stride == 1 ? 1 : 2);
        EXPECT_EQ(A.rows(), 900'000);
        ASSERT_EQ(world().sum<GlobalIndex>(A.entries()), 2 * rows);
        GlobalIndex wrong = 0;
        for (GlobalIndex i = 0, row = A.partition.first(); i < A.rows(); ++i, ++row)
            if (A.row_start[i] != 2 * i || A.column[2 * i] != row ||
                A.value[2 * i] != static_cast<double>(row) || A.column[2 * i + 1] != far ||
                A.value[2 * i + 1] != 5)
                ++wrong;
        EXPECT_EQ(wrong, 0);
    }
}

}  // namespace
}  // namespace krylith::test
