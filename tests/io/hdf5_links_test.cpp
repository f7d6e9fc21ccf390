// Soft, hard and external links, and whatever else leads from one HDF5 file to another.
#include <fcntl.h>
#include <sys/file.h>

#include "io/descriptor.hpp"
#include "tests/io/hdf5_fixture.hpp"

namespace krylith::test {
namespace {

using io::Contents;
using io::Role;
using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(Hdf5, TheMatrixMayBeALinkToAnotherFile) {
    io::write_hdf5(world(), folder.path("shared.h5"), {.A = rows_of(square)});
    build([&](const Hdf5Builder& file) {
        file.external_link("/A", folder.path("shared.h5"), "/A");
        file.external_link("/mesh", folder.path("missing.h5"), "/");
        file.dataset("/b", {1, 2, 3});
    });
    EXPECT_EQ(matrix(), square);
    EXPECT_THAT(whole(present(read().b)[0]), ElementsAre(1, 2, 3));
}

void add_step(const Hdf5Builder& file, const std::string& group, double value) {
    file.matrix(group, {1, 1}, {0, 1}, {0}, {value});
    file.text(group, "encoding-type", "csr_matrix");
}

TEST_F(Hdf5, ALinkCalledAChoosesTheMatrixAndVectorsLieBesideEitherName) {
    for (const bool soft : {true, false}) {
        build([&](const Hdf5Builder& file) {
            add_step(file, "/first/K", 1);
            add_step(file, "/second/K", 2);
            file.soft_link("/latest", "/second");
            soft ? file.soft_link("/A", "/latest/K") : file.hard_link("/A", "/second/K");
            file.dataset("/second/x0", {7});
            file.dataset("/loads/wind", {5});
            file.soft_link("/b", "/loads/wind");
        });
        const Contents contents = read();
        EXPECT_EQ(dense(present(contents.A)), Dense{{2}});
        EXPECT_THAT(whole(present(contents.b)[0]), ElementsAre(5));
        EXPECT_THAT(whole(present(contents.x0)[0]), ElementsAre(7));
    }
}

TEST_F(Hdf5, TheVectorsBesideASoftLinksTargetWin) {
    const auto read_with = [&](const Edit& edit) {
        build([&](const Hdf5Builder& file) {
            add_step(file, "/r/K", 2);
            file.soft_link("/A", "/r/K");
            file.dataset("/b", {1});
            file.dataset("/x0", {3});
            edit(file);
        });
        return read();
    };
    const Contents own = read_with([](auto& file) { file.dataset("/r/b", {5}); });
    EXPECT_THAT(whole(present(own.b)[0]), ElementsAre(5));
    EXPECT_FALSE(own.x0);
    const Contents of_several = read_with([](const Hdf5Builder& file) {
        file.dataset("/r/b", {5});
        add_step(file, "/s/K", 4);
    });
    EXPECT_THAT(whole(present(of_several.b)[0]), ElementsAre(5));
    EXPECT_THAT(whole(present(read_with([](auto&) {}).b)[0]), ElementsAre(1));
    EXPECT_FALSE(read_with([](auto& file) { file.dataset("/b", {1, 2}); }).b);
}

TEST_F(Hdf5, ASoftLinkDoesNotDisplaceAFilesOnlyMatrixOrArray) {
    io::write_hdf5(world(), folder.path("shared.h5"), {.A = rows_of(square)});
    const auto build_beside_link = [&](const Edit& edit) {
        build([&](const Hdf5Builder& file) {
            file.external_link("/shared", "shared.h5", "/");
            file.soft_link("/A", "/shared/A");
            edit(file);
        });
    };
    build_beside_link([](auto& file) { add_step(file, "/K", 2); });
    EXPECT_EQ(matrix(), Dense{{2}});
    build_beside_link([](auto& file) { file.dataset("/load", {7, 8, 9}); });
    EXPECT_THAT(whole(io::read_hdf5_vectors(world(), path, "", Role::rhs)[0]), ElementsAre(7, 8, 9));
}

TEST_F(Hdf5, ValuesThatLieInOtherFilesAreRefused) {
    for (const char* object : {"/values", static_cast<const char*>(nullptr)})
        EXPECT_THAT(refusal_after([&](auto& file) { file.dataset_stored_in("/b", 3, "other", object); }),
                    HasSubstr("the values lie in other files"));
}

TEST_F(Hdf5, SoftLinksMayLeadIntoAnotherFileOrLieWithinTheMatrix) {
    io::write_hdf5(world(), folder.path("shared.h5"),
                   {.A = rows_of(square), .b = share_of({7, 8, 9}, Partition::even(world(), 3))});
    const auto link = [&](const char* name, const char* object) {
        build([&](const Hdf5Builder& file) {
            file.external_link("/shared", "shared.h5", "/");
            file.soft_link(name, object);
        });
    };
    for (const char* name : {"/A", "/K"}) {
        link(name, "/shared/A");
        EXPECT_EQ(matrix(), square);
    }
    link("/load", "/shared/b");
    EXPECT_THAT(whole(io::read_hdf5_vectors(world(), path, "", Role::rhs)[0]), ElementsAre(7, 8, 9));
    link("/A", "/shared/absent");
    EXPECT_THAT(refusal(), HasSubstr("/A: a link to an object or a file that is missing"));

    build_square([](const Hdf5Builder& file) {
        file.dataset("/values", {1, 2, 3, 4, 5});
        file.soft_link("/A/data", "/values");
        file.soft_link("/again", "/A");
        file.soft_link("/loop", "/loop");
    });
    EXPECT_EQ(matrix(), square);
}

TEST_F(Hdf5, AFileThatAWriterHasLockedIsNotRead) {
    const std::string shared = folder.path("shared.h5");
    io::write_hdf5(world(), shared, {.A = rows_of(square)});
    build([&](const Hdf5Builder& file) { file.external_link("/A", shared, "/A"); });
    const io::Descriptor writer(open(shared.c_str(), O_RDWR));
    if (world().is_root()) {
        EXPECT_EQ(flock(writer.number(), LOCK_EX), 0);
    }
    world().agree();
    EXPECT_THAT(refusal(), HasSubstr("is being written"));
    path = shared;
    EXPECT_THAT(refusal(), HasSubstr("close the program that is writing it"));
}

}  // namespace
}  // namespace krylith::test
