#include "io/hdf5/hdf5.hpp"

#include <bit>
#include <cmath>
#include <map>
#include <numeric>

#include <rapidcheck.h>

#include "io/hdf5/object.hpp"
#include "tests/io/expected.hpp"
#include "tests/io/hdf5_fixture.hpp"
#include "tests/io/no_room.hpp"

namespace krylith::test {
namespace {

using io::Contents;
using io::Layout;
using io::Role;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Hdf5Formats, ThirdPartyFilesAreReadOrRefusedByName) {
    const auto files = expected_files("hdf5");
    if (files.empty()) GTEST_SKIP() << "no third-party test data";
    const std::map<std::string, std::string> reasons{
        {"hdf5/A2_D1_A_CSC.bsp.h5", "the fill value is 1, so absent entries are not zero"},
        {"hdf5/A3_D0_A_CSR.bsp.h5", "but a 0 by 0 matrix in csr layout needs 1"}};
    for (const Expected& file : files) {
        SCOPED_TRACE(file.file + " " + file.object);
        ASSERT_EQ(io::is_hdf5(file.path), !file.file.ends_with("_v7.mat"));
        if (!io::is_hdf5(file.path)) continue;
        const auto read = [&] {
            return io::read_hdf5(world(), file.path, file.refused ? "" : file.object, {});
        };
        if (file.refused)
            EXPECT_THAT(error_of(read).what(), HasSubstr(reasons.at(file.file)));
        else if (file.columns == 1)
            expect_checksums(io::read_hdf5_vectors(world(), file.path, file.object, Role::rhs), file);
        else
            expect_checksums(present(read().A), file);
    }
}

TEST_F(Hdf5, TheStoredSampleOfFormatOneIsRead) {
    path = project_file("tests/io/samples/format_1.h5");
    const Contents contents = read();
    EXPECT_EQ(dense(present(contents.A)), square);
    EXPECT_THAT(whole(present(contents.b)[0]), ElementsAre(5, 6, 19));
    EXPECT_THAT(whole(present(contents.b)[1]), ElementsAre(3, 3, 9));
    EXPECT_THAT(whole(present(contents.x0)[0]), ElementsAre(0.5, 0.25, 0.125));
    EXPECT_THAT(whole(present(contents.x)[0]), ElementsAre(1, 2, 3));
}

// Threads read past the library, in pieces, unless the values need converting.
TEST_F(Hdf5, SeveralThreadsReadWhatOneDoes) {
    constexpr int n = 400'003;
    std::vector<double> starts(n + 1), columns(n), values(n), b(2 * std::size_t{n});
    std::iota(starts.begin(), starts.end(), 0);
    std::iota(columns.rbegin(), columns.rend(), 0);
    std::iota(values.begin(), values.end(), 0.5);
    std::iota(b.begin(), b.end(), -7);
    for (const hid_t type : {H5T_STD_I32LE, H5T_STD_I64LE, H5T_STD_I32BE, H5T_STD_U32LE}) {
        world().collectively([&] {
            world().agree();
            if (!world().is_root()) return;
            const io::hdf5::Handle creation(H5Pcreate(H5P_FILE_CREATE));
            H5Pset_userblock(creation, type == H5T_STD_I64LE ? 512 : 0);
            const Hdf5Builder file(path, creation);
            file.matrix("/A", {n, n}, starts, columns, values);
            file.text("/A", "encoding-type", "csr_matrix");
            file.dataset("/A/indices", columns, type);
            file.dataset("/b", b, H5T_IEEE_F64LE, {n, 2});
        });
        const Contents one = read(), several = io::read_hdf5(world(), path, "", {.threads = 3});
        EXPECT_TRUE(present(several.A).row_start == present(one.A).row_start);
        EXPECT_TRUE(present(several.A).column == present(one.A).column);
        EXPECT_TRUE(present(several.A).value == present(one.A).value);
        EXPECT_TRUE(present(several.b).values == present(one.b).values);
    }
}

TEST_F(Hdf5, OpensAStoredComplexSystem) {
    path = project_file("tests/io/samples/format_1_complex.h5");
    const Contents contents = read();
    EXPECT_TRUE(present(contents.A).is_complex && present(contents.b).is_complex);
    EXPECT_THAT(whole(present(contents.A).value), ElementsAre(1, 2, 0, -1, 3, 0));
    EXPECT_THAT(whole(present(contents.b)[0]), ElementsAre(2, 2, 0, 3));
}

bool same_bits(const std::vector<double>& a, const std::vector<double>& b) {
    return std::ranges::equal(
        a, b, [](double x, double y) { return x == y && std::signbit(x) == std::signbit(y); });
}

TEST_F(Hdf5, WriteThenReadIsExact) {
    EXPECT_TRUE(rc::check([&] {
        const auto number =
            rc::gen::map(rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>()), [](std::uint64_t bits) {
                const auto value = std::bit_cast<double>(bits);
                return std::isfinite(value) ? value : -0.0;
            });
        const auto up_to = [](int most) { return *rc::gen::resize(100, rc::gen::inRange(1, most + 1)); };
        const int rows = up_to(9), columns = up_to(9), sparsity = up_to(6);
        Dense values(rows, std::vector<double>(columns));
        for (auto& row : values)
            for (double& value : row) value = up_to(sparsity) == 1 ? *number : 0;
        const RowBlock A = rows_of(values);
        Vectors b{all_on_root(world(), rows), up_to(3), {}};
        b.values = *rc::gen::container<std::vector<double>>(static_cast<std::size_t>(rows) * b.count, number);
        b.values.resize(b.length() * b.count);

        io::write_hdf5(world(), path, {.A = A, .b = b});
        const Contents back = read();
        const RowBlock B = present(back.A);
        EXPECT_EQ(dense(B), values);
        EXPECT_EQ(world().sum(B.entries()), world().sum(A.entries()));
        EXPECT_EQ(B.partition, Partition::by_entries<Index>(world(), A.partition, A.row_start));
        EXPECT_EQ(present(back.b).partition, B.partition);
        EXPECT_TRUE(same_bits(repartition(world(), present(back.b), b.partition).values, b.values));
        EXPECT_FALSE(back.x0 || back.x);
    }));
}

TEST_F(Hdf5, RanksMayHaveNoRowsOrNoEntries) {
    for (const Dense& values :
         {Dense{{0, 0}, {0, 0}}, Dense{{1}, {0}, {0}}, Dense{{0}, {0}, {1}}, Dense{{1}}}) {
        io::write_hdf5(world(), path, {.A = rows_of(values)});
        EXPECT_EQ(matrix(), values);
    }
}

TEST_F(Hdf5, ASolutionFileServesAsAGuessButASystemIsNoSolution) {
    const Vectors v = share_of({7, 8, 9}, Partition::even(world(), 3));
    io::write_hdf5(world(), path, {.x = v});
    EXPECT_THAT(io::hdf5::Object::root_of(path).all_paths(), ElementsAre("/", "/x"));
    EXPECT_THAT(whole(present(read().x)[0]), ElementsAre(7, 8, 9));
    EXPECT_THAT(whole(io::read_hdf5_vectors(world(), path, "", Role::guess)[0]), ElementsAre(7, 8, 9));
    io::write_hdf5(world(), path, {.A = rows_of(square), .b = v});
    EXPECT_THAT(error_of([&] { io::read_hdf5_vectors(world(), path, "", Role::solution); }).what(),
                HasSubstr("there is no /x; its matrices are /A, and its arrays /b"));
}

TEST_F(Hdf5, EndingsChooseItAndNamesReachItsObjects) {
    const Partition rows = all_on_root(world(), 3);
    for (const char* name : {"s.h5", "s.HDF5"}) {
        path = folder.path(name);
        EXPECT_TRUE(
            io::write_contents(world(), path, {.A = rows_of(square), .x = share_of({7, 8, 9}, rows)}));
        EXPECT_EQ(dense(io::read_system(world(), path + ":/A").A), square);
        EXPECT_THAT(whole(io::read_vectors(world(), path + ":/x", Role::rhs, rows, "--rhs")[0]),
                    ElementsAre(7, 8, 9));
        EXPECT_TRUE(io::read_contents(world(), path).x);
        EXPECT_THAT(error_of([&] { io::read_system(world(), path + ":/x"); }).what(), HasSubstr("no matrix"));
    }
    EXPECT_EQ(folder.read("s.h5"), folder.read("s.HDF5"));
}

TEST_F(Hdf5, ASquareMatrixNeedsItsLayoutStatedOnce) {
    build([](auto& file) { file.matrix("/", {3, 3}, {0, 2, 3, 5}, {0, 1, 1, 0, 2}, {1, 2, 3, 4, 5}); });
    EXPECT_THAT(refusal(), HasSubstr("give --layout csr or --layout csc"));
    EXPECT_EQ(matrix("", Layout::csr), square);
    EXPECT_EQ(matrix("/", Layout::csc), transpose);
    build_square([](auto& file) { file.text("/A", "encoding-type", "CSC_matrix  ", false); });
    EXPECT_EQ(matrix(), transpose);
    EXPECT_THAT(refusal("", Layout::csr), HasSubstr("holds csc layout, not csr"));
}

TEST_F(Hdf5, TheOffsetsTellTheLayoutOfAnyOtherShape) {
    build([](auto& file) { file.matrix("/m", {3, 2}, {0, 1, 2}, {2, 0}, {7, 8}); });
    EXPECT_EQ(matrix(), (Dense{{0, 8}, {0, 0}, {7, 0}}));
    EXPECT_THAT(refusal("", Layout::csr), HasSubstr("holds csc layout, not csr"));
}

TEST_F(Hdf5, AnyNumberTypesAreReadAndRepeatsSummed) {
    for (const char* layout : {"csr", "csc"}) {
        build([&](auto& file) {
            file.dataset("/m/indptr", {0, 3, 4, 6}, H5T_STD_U8LE);
            file.dataset("/m/indices", {1, 0, 1, 1, 2, 0}, H5T_STD_I16BE);
            file.dataset("/m/data", {0.5, 1, 1.5, 3, 5, 4}, H5T_IEEE_F32BE);
            file.dataset("/m/shape", {3, 3}, H5T_STD_U64LE);
            file.text("/m", "h5sparse_format", layout);
        });
        EXPECT_EQ(matrix(), std::string(layout) == "csr" ? square : transpose);
        EXPECT_THAT(world().gather<GlobalIndex>(present(read().A).column),
                    testing::SizeIs(world().is_root() ? 5 : 0));
    }
}

TEST_F(Hdf5, SeveralMatricesAreListedAndNamed) {
    build_square([](auto& file) {
        file.matrix("/more/B", {1, 2}, {0, 1}, {1}, {9});
        file.dataset("/b", {1, 2, 3});
    });
    EXPECT_THAT(refusal(), HasSubstr("several matrices: /A, /more/B; name one"));
    EXPECT_EQ(matrix("more//B/"), (Dense{{0, 9}}));
    EXPECT_THAT(whole(present(read("/A").b)[0]), ElementsAre(1, 2, 3));
    EXPECT_THAT(refusal("/C/d"), HasSubstr("there is no /C/d; its matrices are /A, /more/B"));
    EXPECT_THAT(refusal("/more"), HasSubstr("a group with no indptr"));
}

TEST_F(Hdf5, MatlabArraysAreTransposedAndItsVectorsMayBeSparse) {
    build([](auto& file) {
        file.dataset("/A", {1, 3, 2, 4}, H5T_IEEE_F64LE, {2, 2});
        file.dataset("/x0", {1, 2, 3, 4, 5, 6}, H5T_IEEE_F64LE, {3, 2});
        file.dataset("/x", {1, 2, 3}, H5T_IEEE_F64LE, {3, 1});
        file.dataset("/b/jc", {0, 1}, H5T_STD_U64LE);
        file.dataset("/b/ir", {1, 0}, H5T_STD_U64LE);
        file.dataset("/b/data", {7, 0});
        file.numbers("/b", "MATLAB_sparse", {2});
        for (const char* name : {"/A", "/b", "/x0", "/x"}) file.text(name, "MATLAB_class", "double", false);
    });
    const Contents contents = read();
    EXPECT_EQ(dense(present(contents.A)), (Dense{{1, 2}, {3, 4}}));
    EXPECT_THAT(whole(present(contents.b)[0]), ElementsAre(0, 7));
    EXPECT_THAT(whole(present(contents.x0)[2]), ElementsAre(5, 6));
    EXPECT_FALSE(contents.x);
}

TEST_F(Hdf5, BadOffsetsAndIndicesAreRefused) {
    EXPECT_THAT(refusal_with("/A/indptr", {0, 3, 2, 5}), HasSubstr("falls from 3 to 2 at position 2"));
    EXPECT_THAT(refusal_with("/A/indptr", {1, 3, 4, 6}), HasSubstr("starts at 1"));
    EXPECT_THAT(refusal_with("/A/indptr", {0, 2, 3, 4}), HasSubstr("ends at 4, but there are 5"));
    EXPECT_THAT(refusal_with("/A/indptr", {0, 2, 3, 3e9}), HasSubstr("offset 3000000000 at position 3"));
    EXPECT_THAT(refusal_with("/A/indptr", {0, 2, 5}), HasSubstr("has 3 values, but a 3 by 3 matrix"));
    EXPECT_THAT(refusal_with("/A/indptr", {}), HasSubstr("has 0 values"));
    EXPECT_THAT(refusal_with("/A/indices", {0, 1, 1, 0, 3}), HasSubstr("column index 3 at position 4"));
    EXPECT_THAT(refusal_with("/A/indices", {0, 1, -1, 0, 2}), HasSubstr("column index -1 at position 2"));
    EXPECT_THAT(refusal_with("/A/indices", {0, 1, 1, 0, 1e19}, H5T_STD_U64LE), HasSubstr("at position 4"));
    EXPECT_THAT(refusal_with("/A/indices", {0, 1, 1, 0, 1.5}, H5T_IEEE_F64LE),
                HasSubstr("must hold integers"));
    EXPECT_THAT(refusal_with("/A/data", {1, 2, 3, 4}), HasSubstr("5 indices but 4 values"));
    EXPECT_THAT(refusal_with("/b", {1, 2}), HasSubstr("/b: has 2 values, but the matrix /A has 3 rows"));
}

TEST_F(Hdf5, ValuesThatAreNotFiniteAreRefusedWithTheirPosition) {
    EXPECT_THAT(refusal_with("/A/data", {1, 2, 3, NAN, 5}, H5T_IEEE_F64LE),
                HasSubstr("row 3, column 1 (counting from 1) come to nan"));
    EXPECT_THAT(refusal_with("/x0", {1, INFINITY, 3}, H5T_IEEE_F32LE), HasSubstr("/x0: the value in row 2"));
    EXPECT_THAT(refusal_after([](auto& file) {
                    file.matrix("/A", {1, 1}, {0, 2}, {0, 0}, {1e308, 1e308});
                }),
                HasSubstr("come to inf"));
}

TEST_F(Hdf5, BadDescriptionsAreRefusedByName) {
    EXPECT_THAT(refusal_after([](auto& file) { file.numbers("/", "krylith_format", {2}); }),
                HasSubstr("krylith_format is 2"));
    for (const std::vector<double>& shape : Dense{{3}, {3, -3}, {3, 2.5}, {3, 3, 3}})
        EXPECT_THAT(refusal_after([&](auto& file) { file.numbers("/A", "shape", shape); }),
                    HasSubstr("shape must be 2 whole numbers"));
    EXPECT_THAT(refusal_after([](auto& file) { file.text("/A", "encoding-type", "bsr_matrix"); }),
                HasSubstr("bsr_matrix"));
    EXPECT_THAT(refusal_after([](auto& file) { file.remove("/A/data"); }), HasSubstr("no dataset data"));
    EXPECT_THAT(refusal_after([](auto& file) { file.remove("/A"); }), HasSubstr("holds no matrix"));
    EXPECT_THAT(refusal_after([](auto& file) { file.complex_dataset("/A/indices", 5); }),
                HasSubstr("values are complex, but must be real"));
}

TEST_F(Hdf5, LzfChunksAreDecoded) {
    // Two bytes, a short copy of 3 from 2 back, and a long copy of 9 + 1 from 1 back.
    const std::string block{1, 5, 6, 0x20, 1, '\xe0', 1, 0};
    build([&](auto& file) { file.lzf_dataset("/b", 15, 15, {block, block}); });
    std::vector<double> expected(30, 5);
    for (const int k : {1, 3, 16, 18}) expected[k] = 6;
    EXPECT_EQ(whole(present(read().b)[0]), expected);
}

TEST_F(Hdf5, DamagedLzfChunksAreRefused) {
    const std::string sound{3, 1, 2, 3, 4};
    for (const std::string& block :
         {std::string{3, 1, 2, 3}, std::string{2, 1, 2, 3}, std::string{0, 1, 0x20, 1},
          std::string{0, 1, 0x20}, std::string{0, 1, '\xe0', 0}}) {
        build([&](auto& file) { file.lzf_dataset("/b", 4, 4, {sound, sound, block}); });
        EXPECT_THAT(refusal(), HasSubstr("/b: the file is truncated or damaged"));
    }
    build([&](auto& file) { file.lzf_dataset("/b", 400, 4, {sound}); });
    EXPECT_THAT(refusal(), HasSubstr("misstates the size of a chunk"));
    build([&](auto& file) { file.lzf_dataset("/b", 2'000'000'000, 2'000'000'000, {sound}); });
    EXPECT_THAT(refusal(), HasSubstr("claims 2000000000 values"));
}

TEST_F(Hdf5, HugeClaimsOfATinyFileAreRefused) {
    EXPECT_THAT(refusal_after([](auto& file) {
                    file.numbers("/A", "shape", {1e12, 1e12});
                }),
                HasSubstr("indptr has 4 values"));
    build([](auto& file) { file.matrix("/A", {2e9, 1}, {0, 1}, {0}, {1}); });
    EXPECT_THAT(refusal(), HasSubstr("2000000000 by 1 is too large"));
    for (const char* name : {"/A/indptr", "/A/data", "/b"})
        for (const bool chunked : {false, true})
            EXPECT_THAT(
                refusal_after([&](auto& file) { file.unwritten_dataset(name, 3'000'000'000, chunked); }),
                HasSubstr("claims 3000000000 values"));
}

TEST_F(Hdf5, ADamagedFileIsAnInputErrorAndHdf5PrintsOnlyForItsOtherUsers) {
    io::write_hdf5(world(), path, {.A = rows_of(square)});
    const std::string bytes = folder.read("a file.h5");
    const io::hdf5::QuietErrors restore_afterwards;
    int printed = 0;
    H5Eset_auto2(
        H5E_DEFAULT, [](hid_t, void* count) { return ++*static_cast<int*>(count); }, &printed);
    for (const std::size_t kept : {std::size_t{20}, bytes.size() / 2, bytes.size() - 1}) {
        folder.write("a file.h5", bytes.substr(0, kept));
        EXPECT_TRUE(io::is_hdf5(path));
        EXPECT_THAT(refusal(), HasSubstr("truncated or damaged"));
    }
    std::string damaged = bytes;
    damaged.at(damaged.find("encoding-type")) = 'E';
    folder.write("a file.h5", damaged);
    EXPECT_THAT(refusal(), HasSubstr("checksum"));
    EXPECT_EQ(printed, 0);
    H5Fclose(H5I_INVALID_HID);
    EXPECT_EQ(printed, 1);
}

TEST_F(Hdf5, NoRoomIsAMachineErrorAndDestroysNothing) {
    folder.write("a file.h5", "earlier");
    const Contents contents{.x =
                                share_of(std::vector<double>(100'000, 1), Partition::even(world(), 100'000))};
    const Error error = error_with_room_for(100'000, [&] { io::write_hdf5(world(), path, contents); });
    EXPECT_EQ(error.kind(), ErrorKind::machine);
    EXPECT_THAT(error.what(), HasSubstr(path + ": cannot be written"));
    EXPECT_EQ(folder.read("a file.h5"), "earlier");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path("")), {}), 1);
}

}  // namespace
}  // namespace krylith::test
