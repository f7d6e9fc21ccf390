// No output replaces a file that an input was read from, unless it holds nothing but the guess.

#include <krylith/krylith.hpp>

#include "tests/drivers/program.hpp"
#include "tests/io/hdf5_files.hpp"
#include "tests/io/packing.hpp"

namespace krylith::test {
namespace {

using testing::HasSubstr;
using Edit = std::function<void(const Hdf5Builder&)>;

class Outputs : public testing::Test {
protected:
    std::string build(const std::string& name, const Edit& edit) const {
        world().collectively([&] {
            world().agree();
            if (world().is_root()) edit(Hdf5Builder(folder.path(name)));
        });
        return folder.path(name);
    }

    // The matrix, two links away from the file that is returned.
    std::string linked_system() const {
        EXPECT_EQ(run_program({"convert", A, folder.path("far.h5")}).status, 0);
        build("near.h5", [](auto& file) { file.external_link("/far", "far.h5", "/"); });
        return build("case.h5", [](auto& file) {
            file.external_link("/all", "near.h5", "/far");
            file.soft_link("/A", "/all/A");
            file.soft_link("/loop", "/");
        });
    }

    void expect_kept(const std::string& name, const Args& args, const std::string& cause) const {
        const std::string before = folder.read(name);
        const Reply reply = run_program(args);
        EXPECT_EQ(reply.status, 2) << testing::PrintToString(args);
        EXPECT_THAT(reply.out + reply.err, HasSubstr(cause));
        EXPECT_TRUE(folder.read(name) == before) << name << " was replaced";
    }

    void expect_replaced(const std::string& name, Args args) const {
        args.insert(args.end(), {"-o", folder.path(name)});
        const Reply reply = run_program(args);
        ASSERT_EQ(reply.status, 0) << reply.err;
        const Vectors x =
            io::read_vectors(world(), folder.path(name), io::Role::solution, Partition::even(world(), 2), "");
        EXPECT_THAT(whole(x.values), testing::Pointwise(testing::DoubleNear(1e-7), std::vector{1.0, 2.0}));
    }

    ScratchFolder folder;
    std::string A = folder.write("A.mtx", matrix_text({{4, 1}, {2, 5}}));
    std::string b = folder.write("b.mtx", vectors_text({{6, 12}}));
};

TEST_F(Outputs, TheSolutionReplacesAFileThatHoldsOnlyTheGuess) {
    for (const char* name : {"x.h5", "x.mtx", "x.mtx.gz"}) {
        EXPECT_EQ(run_program({"solve", A, "-o", folder.path(name)}).status, 0);
        expect_replaced(name, {"solve", A, "--rhs", b, "--x0", folder.path(name)});
    }
    const std::string work = build("work.h5", [](auto& file) { file.dataset("/step/guess", {0, 1}); });
    expect_replaced("work.h5", {"solve", A, "--rhs", b, "--x0", work + ":/step/guess"});

    const std::string linked = build("linked.h5", [](const Hdf5Builder& file) {
        file.dataset("/A", {4, 1, 2, 5}, H5T_IEEE_F64LE, {2, 2});
        file.external_link("/x0", "x.h5", "/x");
    });
    expect_replaced("x.h5", {"solve", linked, "--rhs", b});
    expect_replaced("x.h5", {"solve", A, "--rhs", b, "--x0", linked});
}

TEST_F(Outputs, TheSolutionDoesNotReplaceAFileThatHoldsMoreThanTheGuess) {
    const std::string work = folder.path("work.h5");
    const std::string link =
        build("link.h5", [](auto& file) { file.external_link("/x0", "work.h5", "/step/guess"); });
    for (const Edit& more :
         std::vector<Edit>{[](auto& file) {
                               file.dataset("/mesh", {1, 2, 3});
                           },
                           [](auto& file) { file.dataset("/step/time", {1}); },
                           [](auto& file) { file.text("/", "author", "me"); },
                           [](auto& file) { file.comment("/step", "the first"); },
                           [](auto& file) { file.text("/step/guess", "units", "K"); },
                           [](auto& file) { file.external_link("/mesh", "absent.h5", "/"); }}) {
        for (const std::string& guess : {work + ":/step/guess", link}) {
            build("work.h5", [&](const Hdf5Builder& file) {
                file.dataset("/step/guess", {0, 1});
                more(file);
            });
            expect_kept("work.h5", {"solve", A, "--x0", guess, "-o", work}, "holds more than the guess");
        }
    }
    expect_kept("work.h5", {"solve", A, "-o", work + ":/x"}, "an output is a whole file");

    const std::string amgx = folder.write(
        "amgx.mtx", "%%MatrixMarket matrix coordinate real general\n%%AMGX solution\n2 2 1\n1 1 9\n7\n8\n");
    expect_kept("amgx.mtx", {"solve", A, "--x0", amgx, "-o", amgx}, "holds more than the guess");
    const std::string tar =
        folder.write("tar.mtx.gz", archive_of({{"x", "0\n1\n"}, {"mesh", "1\n"}}, "pax", "gzip"));
    expect_kept("tar.mtx.gz", {"solve", A, "--x0", tar + ":/x", "-o", tar}, "holds more than the guess");
}

TEST_F(Outputs, TheSolutionDoesNotReplaceAUserBlock) {
    const std::string work = folder.path("work.h5");
    if (world().is_root()) {
        const io::hdf5::Handle creation(H5Pcreate(H5P_FILE_CREATE));
        H5Pset_userblock(creation, 512);
        Hdf5Builder(work, creation).dataset("/guess", {0, 1});
    }
    world().agree();
    expect_kept("work.h5", {"solve", A, "--x0", work + ":/guess", "-o", work}, "holds more than the guess");
}

TEST_F(Outputs, TheSolutionDoesNotReplaceAnotherDatasetThatIsLinkedBesideTheGuess) {
    const std::string mesh = build("mesh.h5", [](auto& file) { file.dataset("/points", {1, 2, 3}); });
    build("guess.h5", [](auto& file) { file.dataset("/values", {0, 1}); });
    const std::string work = build("work.h5", [](const Hdf5Builder& file) {
        file.external_link("/x0", "guess.h5", "/values");
        file.external_link("/mesh", "mesh.h5", "/points");
    });
    for (const std::string& guess : {work, work + ":/x0"})
        expect_kept("mesh.h5", {"solve", A, "--x0", guess, "-o", mesh}, "linked from the initial guess");
    expect_replaced("guess.h5", {"solve", A, "--rhs", b, "--x0", work});
}

TEST_F(Outputs, ALinkThatIsNotReadProtectsNothing) {
    const std::string result = build("result.h5", [](auto& file) { file.dataset("/x", {0, 1}); });
    const std::string project = build("project.h5", [](const Hdf5Builder& file) {
        file.dataset("/A", {4, 1, 2, 5}, H5T_IEEE_F64LE, {2, 2});
        file.dataset("/b", {6, 12});
        file.external_link("/latest", "result.h5", "/x");
    });
    expect_replaced("result.h5", {"solve", project});
    expect_replaced("result.h5", {"solve", A, "--rhs", project});
    const std::string jobs = folder.write("jobs", "project.h5\nA.mtx -o result.h5");
    EXPECT_EQ(run_program({"batch", jobs}).status, 0);
    expect_kept("result.h5", {"solve", A, "--rhs", project + ":/latest", "-o", result}, "linked from");
}

TEST_F(Outputs, OnlyTheLinksOfTheNamedSystemAreFollowed) {
    for (const char* name : {"one.h5", "two.h5"})
        build(name, [](auto& file) { file.dataset("/values", {6, 12}); });
    const std::string sweep = build("sweep.h5", [](const Hdf5Builder& file) {
        for (const std::string name : {"one", "two"}) {
            file.matrix("/" + name + "/A", {2, 2}, {0, 1, 2}, {0, 1}, {});
            file.text("/" + name + "/A", "encoding-type", "csr_matrix");
            file.external_link(("/" + name + "/A/data").c_str(), name + ".h5", "/values");
        }
    });
    expect_kept("one.h5", {"solve", sweep + ":/one/A", "-o", folder.path("one.h5")},
                "linked from the matrix");
    EXPECT_EQ(run_program({"solve", sweep + ":/one/A", "-o", folder.path("two.h5")}).status, 0);
}

TEST_F(Outputs, NoneReplacesAFileThatAnInputLinksTo) {
    for (const char* name : {"near.h5", "far.h5"}) {
        const std::string output = folder.path(name);
        for (const char* option : {"-o", "--report", "--checkpoint"})
            expect_kept(name, {"solve", linked_system(), option, output}, "linked from the matrix");
        expect_kept(name, {"convert", linked_system(), output}, "linked from the input");
    }
    // A solution that serves as the right-hand side is no guess.
    const std::string x = folder.path("x.h5");
    EXPECT_EQ(run_program({"solve", A, "-o", x}).status, 0);
    const std::string step = build("step.h5", [](const Hdf5Builder& file) {
        file.external_link("/A", "far.h5", "/A");
        file.external_link("/b", "x.h5", "/x");
    });
    expect_kept("x.h5", {"solve", step, "-o", x}, "linked from the matrix");
    expect_kept("x.h5", {"solve", A, "--rhs", step, "-o", x}, "linked from the right-hand side");
    expect_kept("x.h5", {"solve", A, "--reference", step + ":/b", "-o", x}, "linked from the reference");
}

TEST_F(Outputs, NoneOfABatchReplacesAFileThatAnyJobDrawsOn) {
    const auto batch = [&](const std::string& list, Args options = {}) {
        options.insert(options.begin(), {"batch", folder.write("jobs", list)});
        return options;
    };
    const std::string cause = "linked from the matrix of line 1";
    linked_system();
    expect_kept("far.h5", batch("case.h5\nA.mtx -o far.h5"), cause);
    linked_system();
    expect_kept("far.h5", batch("case.h5", {"--junit", folder.path("far.h5")}), cause);
    linked_system();
    expect_kept("far.h5", batch("case.h5 --reference far.h5", {"--make-references"}),
                "linked from the matrix");

    build("load.h5", [](auto& file) { file.dataset("/values", {6, 12}); });
    build("loads.h5", [](auto& file) { file.external_link("/wind", "load.h5", "/values"); });
    expect_kept("load.h5", batch("A.mtx --rhs loads.h5:/wind\nA.mtx --report load.h5"),
                "linked from the right-hand side");

    build("work.h5", [](const Hdf5Builder& file) {
        file.dataset("/x", {0, 1});
        file.dataset("/mesh", {1, 2, 3});
    });
    expect_kept("work.h5", batch("A.mtx --reference work.h5", {"--make-references"}), "a file of its own");
}

TEST_F(Outputs, AReferenceReplacesSolutionsButNoMatrix) {
    const auto making = [&](const std::string& job) {
        return Args{"batch", folder.write("jobs", job), "--make-references"};
    };
    folder.write("sparse.mtx", matrix_text({{4, 1}, {0, 5}}));
    folder.write("dense.mtx", vectors_text({{4, 0}, {1, 5}}));
    folder.write("tall.mtx", vectors_text({{1, 2, 3}, {4, 5, 6}}));
    folder.write("wide.mtx", "%%MatrixMarket matrix coordinate real general\n2 3 2\n1 1 4\n2 3 5\n");
    folder.write("bare.mtx", "2 2 2\n1 1 4\n2 2 5\n");
    build("dense.h5", [](auto& file) { file.dataset("/A", {4, 1, 0, 5}, H5T_IEEE_F64LE, {2, 2}); });
    for (const std::string name : {"sparse.mtx", "dense.mtx", "dense.h5", "tall.mtx", "bare.mtx", "wide.mtx"})
        expect_kept(name, making("A.mtx --rhs b.mtx --reference " + name), "holds a matrix");

    folder.write("empty.mtx", "");
    folder.write("longer.mtx", vectors_text({{1, 2, 3}}));
    for (const std::string name : {"empty.mtx", "longer.mtx"})
        EXPECT_EQ(run_program(making("A.mtx --rhs b.mtx --reference " + name)).status, 0) << name;

    // The solutions of two right-hand sides are square too.
    for (const std::string name : {"x.mtx", "x.h5"})
        for (const char* rhs : {"b.mtx", "b.mtx", "dense.mtx", "dense.mtx"})
            EXPECT_EQ(run_program(making("A.mtx --reference " + name + " --rhs " + rhs)).status, 0) << name;
}

TEST_F(Outputs, ACheckpointThatWasAddedToIsNotReplaced) {
    const std::string saved = folder.path("saved");
    const Args args{"solve", A, "--checkpoint", saved};
    EXPECT_EQ(run_program(args).status, 0);
    if (world().is_root()) {
        const io::hdf5::Handle file(H5Fopen(saved.c_str(), H5F_ACC_RDWR, H5P_DEFAULT));
        const io::hdf5::Handle mesh(H5Gcreate2(file, "mesh", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    }
    world().agree();
    expect_kept("saved", args, "holds more than a checkpoint");
}

TEST_F(Outputs, ASavedFailureDoesNotReplaceAFileThatTheProgramRead) {
    const LinearSystem system = read_system(world().handle(), linked_system());
    const auto warnings_of_saving = [&](const char* name) {
        const std::vector<double> ones(system.A.row_start.size - 1, 1);
        std::vector<double> x(ones.size());
        return Solver(system.A, {.max_iters = 0, .save_failure = folder.path(name)}).solve(ones, x).warnings;
    };
    for (const char* name : {"case.h5", "far.h5"}) {
        const std::string before = folder.read(name);
        EXPECT_THAT(warnings_of_saving(name), testing::Contains(HasSubstr("which this program read")));
        EXPECT_TRUE(folder.read(name) == before) << name << " was replaced";
    }
    folder.write("failed.h5", "an earlier failure");
    EXPECT_THAT(warnings_of_saving("failed.h5"), testing::Contains(HasSubstr("is saved in")));
}

}  // namespace
}  // namespace krylith::test
