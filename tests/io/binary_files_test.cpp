// PETSc's files, tar archives, and compression.

#include <bit>
#include <cmath>
#include <random>

#include <fmt/format.h>

#include "tests/io/packing.hpp"
#include "tests/io/reading.hpp"

namespace krylith::test {
namespace {

using io::Role;
using testing::HasSubstr;
using testing::StartsWith;
using Petsc = Reading;
using Tar = Reading;
using Compression = Reading;

const Dense square{{1, 2, 0}, {0, 3, 0}, {-4, 0, 5}};
constexpr std::int64_t matrix_marker = 1211216, vector_marker = 1211214;

std::string integers(const std::vector<std::int64_t>& numbers, int width = 4) {
    std::string bytes;
    for (const std::int64_t number : numbers)
        for (int k = width - 1; k >= 0; --k) bytes += static_cast<char>(number >> (8 * k));
    return bytes;
}

std::string reals(const std::vector<double>& numbers) {
    std::string bytes;
    for (const double number : numbers) bytes += integers({std::bit_cast<std::int64_t>(number)}, 8);
    return bytes;
}

std::string petsc_vector(const std::vector<double>& values, int width = 4) {
    return integers({vector_marker, std::ssize(values)}, width) + reals(values);
}

// The last row is not sorted.
std::string petsc_pattern(int width = 4) {
    return integers({matrix_marker, 3, 3, 5, 2, 1, 2, 0, 1, 1, 2, 0}, width);
}
std::string petsc_matrix(int width = 4) { return petsc_pattern(width) + reals({1, 2, 3, 5, -4}); }

TEST_F(Petsc, WhatMayBeHalfOfASymmetricMatrixIsRemarkedOn) {
    const auto note_of = [&](const std::vector<std::int64_t>& lengths_and_columns) {
        const std::int64_t entries = std::ssize(lengths_and_columns) - 4;
        return system_in(integers({matrix_marker, 4, 4, entries}) + integers(lengths_and_columns) +
                         reals(std::vector<double>(entries, 1)))
            .note;
    };
    EXPECT_THAT(note_of({2, 1, 1, 1, 0, 1, 1, 2, 3}), HasSubstr("SBAIJ"));
    EXPECT_THAT(note_of({2, 2, 1, 1, 0, 2, 0, 1, 2, 3}), HasSubstr("SBAIJ")) << "in blocks of two";
    EXPECT_EQ(note_of({1, 1, 1, 1, 0, 1, 2, 3}), "") << "diagonal";
    EXPECT_EQ(note_of({2, 1, 2, 1, 0, 2, 1, 0, 2, 3}), "");
}

TEST_F(Petsc, AMatrixAndItsVectorsAreReadWithEitherIndexWidth) {
    for (const int width : {4, 8}) {
        const std::string b = petsc_vector({1, 2, 3}, width), x0 = petsc_vector({4, 5, 6}, width);
        const std::string all = petsc_matrix(width).append(b).append(x0);
        for (const std::string& bytes : {all, compressed(all)}) {
            const System system = system_in(bytes);
            EXPECT_EQ(dense(system.A), square);
            EXPECT_EQ(columns_of(system.b), (Dense{{1, 2, 3}}));
            EXPECT_EQ(columns_of(system.x0), (Dense{{4, 5, 6}}));
            EXPECT_EQ(vectors_in(bytes, 3, Role::rhs), (Dense{{1, 2, 3}}));
            EXPECT_EQ(vectors_in(bytes, 3, Role::solution), (Dense{{4, 5, 6}}));
        }
        EXPECT_EQ(vectors_in(b, 3, Role::guess), (Dense{{1, 2, 3}}));
        EXPECT_EQ(vectors_in(b + x0, 3), (Dense{{1, 2, 3}, {4, 5, 6}}));
        EXPECT_FALSE(system_in(petsc_matrix(width) + petsc_vector({1, 2}, width)).b);
        EXPECT_FALSE(system_in(petsc_matrix(width) + petsc_matrix(width)).b);
    }
}

TEST_F(Petsc, RowsAreSplitByTheirEntries) {
    // The first quarter of the rows hold 5 entries each, and the rest none.
    constexpr std::int64_t n = 12'000;
    std::vector<std::int64_t> lengths(n), columns;
    std::vector<double> values;
    for (std::int64_t i = 0; i < n / 4; ++i)
        for (; lengths[i] < 5; ++lengths[i]) {
            columns.push_back(i + lengths[i]);
            values.push_back(static_cast<double>(i));
        }
    const RowBlock A = system_in(integers({matrix_marker, n, n, n / 4 * 5}) + integers(lengths) +
                                 integers(columns) + reals(values))
                           .A;
    EXPECT_NEAR(A.entries() + A.rows(), 2.25 * n / world().size(), 6);
    EXPECT_EQ(whole(A.value), values);
    EXPECT_EQ(whole(std::vector<double>(A.column.begin(), A.column.end())),
              std::vector<double>(columns.begin(), columns.end()));
}

TEST_F(Petsc, BadFilesGiveTheCause) {
    const std::string one = reals({1});
    const std::vector<std::pair<std::string, std::string>> cases{
        {integers({vector_marker, 1}) + reals({1, 1e-200}), ": the values seem to be in quadruple precision"},
        {petsc_pattern() + integers({1, 2, 3, 4, 5}), ": the values are in single precision"},
        // The vector's 20 bytes end where doubles would.
        {petsc_pattern() + integers({1, 2, 3, 4, 5, vector_marker, 3, 1, 2, 3}),
         ": the values are in single"},
        {integers({matrix_marker, 1, 1, -1}) + one, ": a dense matrix"},
        {integers({matrix_marker, -1, 1, 1}), ": the row count is -1"},
        {integers({matrix_marker, 1, 1, INT64_MAX}, 8), ": the entry count is 9223372036854775807"},
        {integers({matrix_marker, 2'000'000'000, 2'000'000'000, 2'000'000'000}), ": the file ends before"},
        {integers({vector_marker, std::int64_t{1} << 50}, 8), ": the file ends before"},
        {integers({matrix_marker, 1, 2'000'000'000, 1, 1, 0}) + one, ": 1 by 2000000000 is too large"},
        {integers({matrix_marker, 2, 2, 1, 1, 1, 0}) + one, ": the rows' lengths do not add up"},
        {integers({matrix_marker, 2, 2, 1, 2, -1, 0}) + one, ": the rows' lengths do not add up"},
        {integers({matrix_marker, 2, 2, 1, 0, 1, 2}) + one, ": row 1 has column 2"},
        {petsc_pattern() + reals({1, 2, NAN, 4, 5}), ": the entries at row 2, column 2"},
        {petsc_matrix() + petsc_vector({1, 2, INFINITY}), ": value 3 of vector 1"},
        {petsc_matrix() + "something else", ": what follows byte 88 is not a PETSc object"},
    };
    for (const auto& [bytes, message] : cases) {
        EXPECT_THAT(refusal_of(bytes), StartsWith(message));
        EXPECT_THAT(refusal_of(compressed(bytes)), StartsWith(message));
    }
    EXPECT_THAT(refusal([&] { system_in(petsc_vector({1})); }), HasSubstr("give it as --rhs"));
    EXPECT_THAT(refusal([&] { vectors_in(petsc_matrix(), 3); }), HasSubstr("no right-hand side"));
}

TEST_F(Petsc, AFileCutInsideAnObjectIsRefused) {
    const std::string bytes = petsc_matrix() + petsc_vector({1, 2, 3});
    for (std::size_t kept = 4; kept < bytes.size(); ++kept) {
        if (kept == petsc_matrix().size()) continue;
        EXPECT_THAT(refusal_of(bytes.substr(0, kept)), HasSubstr("cut short")) << kept;
    }
}

const std::string banner = "%%MatrixMarket matrix ";
const std::string matrix = banner + "coordinate real general\n3 3 5\n1 1 1\n1 2 2\n2 2 3\n3 1 -4\n3 3 5";
const std::string b = banner + "array real general\n3 1\n1\n2\n3\n";
const std::string x = banner + "array real general\n3 1\n4\n5\n6\n";

TEST_F(Tar, ACollectionArchiveGivesItsMainMatrixAndVectors) {
    const std::string rb =
        "title\n 3 1 1 1\nira 3 3 5 0\n(4I2) (5I2) (5I2)\n 1 3 5 6\n 1 3 1 2 3\n 1-4 2 3 5\n";
    for (const auto& main : Members{{"pipe_2/pipe_2.mtx", matrix}, {"pipe_2/pipe_2.rb", rb}})
        for (const char* filter : {"gzip", "bzip2", static_cast<const char*>(nullptr)}) {
            const std::string bytes = archive_of({{"pipe_2/", ""},
                                                  {"pipe_2/pipe_2_x.mtx", x},
                                                  {"pipe_2/pipe_2_B.mtx", x},
                                                  main,
                                                  {"pipe_2/pipe_2.txt", "notes"},
                                                  {"pipe_2/pipe_2_b.mtx", b}},
                                                 "ustar", filter);
            const System system = system_in(bytes);
            EXPECT_EQ(dense(system.A), square);
            EXPECT_EQ(columns_of(system.b), (Dense{{1, 2, 3}}));
            EXPECT_EQ(columns_of(system.x), (Dense{{4, 5, 6}}));
            EXPECT_FALSE(system.x0);
            EXPECT_EQ(vectors_in(bytes, 3, Role::rhs), (Dense{{1, 2, 3}}));
            EXPECT_EQ(vectors_in(bytes, 3, Role::solution), (Dense{{4, 5, 6}}));
        }
}

TEST_F(Tar, OtherArchivesNeedOneMatrixOrAName) {
    const std::string folder_name = "./" + std::string(150, 'f') + "/";
    for (const char* format : {"pax", "gnutar"}) {
        const System system = system_in(archive_of({{folder_name + "._A.mtx", "?"},
                                                    {folder_name + "A", petsc_matrix()},
                                                    {folder_name + "A_b.mtx", b}},
                                                   format));
        EXPECT_EQ(dense(system.A), square);
        EXPECT_EQ(columns_of(system.b), (Dense{{1, 2, 3}}));
    }
    const std::string two = archive_of({{"K.mtx", matrix}, {"M.mtx", b}}, "ustar", "gzip");
    EXPECT_THAT(refusal_of(two), StartsWith(": holds several matrices: /K.mtx, /M.mtx; name one"));
    EXPECT_EQ(dense(system_in(two, ":/K.mtx").A), square);
    EXPECT_EQ(refusal([&] { system_in(two, ":/L.mtx"); }), ": there is no /L.mtx; it holds /K.mtx, /M.mtx");
}

TEST_F(Tar, AnHdf5MemberIsNotTakenForTheArchive) {
    const std::string hdf5 = folder.read(project_file("tests/io/samples/format_1.h5"));
    const std::string bytes = archive_of({{"old.h5", hdf5}, {"A.mtx", b}, {"A_b.mtx", x}}, "ustar");
    EXPECT_EQ(dense(system_in(bytes).A), (Dense{{1}, {2}, {3}}));
    EXPECT_EQ(vectors_in(bytes, 3), (Dense{{4, 5, 6}}));
    EXPECT_THAT(refusal([&] { system_in(bytes, ":/old.h5"); }), HasSubstr("in an archive"));
}

TEST_F(Tar, OnlyAFileBesideTheMatrixIsItsCompanion) {
    EXPECT_EQ(dense(system_in(archive_of({{"A.mtx", matrix}, {"A_rhs_1.mtx", b}}, "ustar")).A), square);
    EXPECT_THAT(refusal_of(archive_of({{"run.mtx", matrix}, {"run_2/K.mtx", matrix}}, "ustar")),
                StartsWith(": holds several matrices: /run.mtx, /run_2/K.mtx"));
}

TEST_F(Tar, ProseAndScriptsAreNotMatrices) {
    const Members members{{"A.mm", "\xEF\xBB\xBF\n% by hand\n" + matrix},
                          {"README", "Notes\nThe files start with\n" + banner + "\nand so on\n(see NIST).\n"},
                          {"make.py", "print('" + banner + "')\n"}};
    EXPECT_EQ(dense(system_in(archive_of(members, "ustar")).A), square);
}

TEST_F(Tar, BadArchivesGiveMemberAndCause) {
    const auto tar = [](const Members& members) { return archive_of(members, "ustar"); };
    const std::string both = tar({{"a/a.mtx", matrix}, {"a/a_b.mtx", b}});
    std::string bad_header = both;
    bad_header[1024 + 5] = 'c';
    const std::vector<std::pair<std::string, std::string>> cases{
        {tar({{"notes.txt", "1\n"}}), ": the archive holds no Matrix Market"},
        {tar({{"a/a.mtx", matrix + "x"}}), ":/a/a.mtx:7: \"5x\" is not a number"},
        {tar({{"a/a.mtx", ""}, {"a/a_b.mtx", b}}), ":/a/a.mtx: the file is empty"},
        {tar({{"a/a.mtx", matrix}, {"a/a_b.mtx", "1\n2\n"}}), "the matrix has 3 rows but"},
        {tar({{"a/a.mtx", both}}), ":/a/a.mtx: this is a zip archive, or a tar inside another"},
        {both.substr(0, 550), ": the archive is damaged or cut short"},
        {both.substr(0, 1024), ": the archive is damaged or cut short"},
        {bad_header, ": the archive is damaged or cut short"},
    };
    for (const auto& [bytes, message] : cases) EXPECT_THAT(refusal_of(bytes), StartsWith(message));
    EXPECT_THAT(refusal([&] {
                    vectors_in(tar({{"a/a.mtx", matrix}}), 3);
                }),
                StartsWith(": no right-hand side ending in _b lies beside /a/a.mtx"));
}

TEST_F(Compression, DamageIsNeverMisread) {
    constexpr int n = 1500;
    std::mt19937 random(1);
    std::vector<double> values(n);
    std::string text = banner + fmt::format("array real general\n{} 1\n", n);
    for (double& value : values) text += fmt::format("{}\n", value = static_cast<double>(random()));
    const std::string tar = archive_of({{"a/a.mtx", matrix}, {"a/a_b.mtx", text}}, "ustar");
    const std::vector<std::string> files{compressed(text), compressed(text, "bzip2"), compressed(text, "xz"),
                                         compressed(tar), compressed(petsc_vector(values))};
    for (const std::string& bytes : files) {
        EXPECT_EQ(vectors_in(bytes, n), Dense{values});
        for (const std::size_t at : {bytes.size() / 3, bytes.size() * 3 / 4, bytes.size() - 6}) {
            std::string damaged = bytes;
            damaged[at] ^= 1;
            refusal([&] { vectors_in(damaged, n); });
            EXPECT_THAT(refusal([&] { vectors_in(bytes.substr(0, at), n); }), HasSubstr("cut short"));
        }
    }
}

TEST_F(Compression, GzipFilesMayBeJoinedAndPadded) {
    const std::string joined = compressed("1\n2") + compressed("5\n3\n");
    EXPECT_EQ(vectors_in(joined + std::string(9, '\0'), 3), (Dense{{1, 25, 3}}));
    EXPECT_THAT(refusal_of(joined + "4\n"), HasSubstr("damaged or cut short"));
}

}  // namespace
}  // namespace krylith::test
