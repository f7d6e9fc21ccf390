#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include <fmt/format.h>
#include <rapidcheck.h>

#include "io/files.hpp"
#include "tests/io/packing.hpp"
#include "tests/support/support.hpp"

namespace krylith::test {
namespace {

using io::Role;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using namespace std::string_literals;

const std::string general = "%%MatrixMarket matrix coordinate real general\n";
const std::string array = "%%MatrixMarket matrix array real general\n";

// Values as bits, which tell -0 from 0.
std::vector<std::uint64_t> bits(const std::vector<double>& values) {
    std::vector<std::uint64_t> all(values.size());
    std::transform(values.begin(), values.end(), all.begin(), std::bit_cast<std::uint64_t, double>);
    return all;
}

void expect_same(const RowBlock& found, const RowBlock& wanted) {
    EXPECT_TRUE(found.partition == wanted.partition);
    EXPECT_EQ(found.columns, wanted.columns);
    EXPECT_EQ(found.row_start, wanted.row_start);
    EXPECT_EQ(found.column, wanted.column);
    EXPECT_EQ(bits(found.value), bits(wanted.value));
}

RowBlock balanced(const RowBlock& A) {
    return repartition(world(), A, Partition::by_entries<Index>(world(), A.partition, A.row_start));
}

// Reads each text both plain and compressed, and expects the same of both.
class MatrixMarket : public testing::Test {
protected:
    System system_in(const std::string& text) const {
        System system = io::read_system(world(), folder.write("a.mtx", text), {.threads = 3});
        expect_same(io::read_system(world(), folder.write("a.mtx", compressed(text))).A, system.A);
        return system;
    }

    Dense matrix_in(const std::string& text) const { return dense(system_in(text).A); }

    Dense vectors_in(const std::string& text, GlobalIndex rows, Role role = Role::rhs) const {
        const auto read = [&](const std::string& bytes) {
            const Partition even = Partition::even(world(), rows);
            const Vectors vectors = io::read_vectors(world(), folder.write("b", bytes), role, even, "--rhs");
            EXPECT_TRUE(vectors.partition == even);
            Dense columns(vectors.count);
            for (int k = 0; k < vectors.count; ++k) columns[k] = whole(vectors[k]);
            return columns;
        };
        Dense columns = read(text);
        EXPECT_EQ(read(compressed(text)), columns);
        return columns;
    }

    // The message after the file's name.
    std::string refusal_of(const std::string& text) const {
        const auto refusal = [&](const std::string& bytes) {
            const std::string path = folder.write("bad.mtx", bytes);
            const Error error = error_of([&] { io::read_contents(world(), path, {.threads = 3}); });
            EXPECT_EQ(error.kind(), ErrorKind::input);
            EXPECT_THAT(error.what(), StartsWith(path));
            const std::string message = error.what();
            return message.substr(std::min(path.size(), message.size()));
        };
        std::string message = refusal(text);
        EXPECT_EQ(refusal(compressed(text)), message);
        return message;
    }

    ScratchFolder folder;
};

TEST_F(MatrixMarket, UnsortedEntriesAreSortedAndRepeatsSummed) {
    const RowBlock A = system_in(general + "2 3 5\n2 3 1\n1 2 2\n2 1 3\n2 3 4\n1 1 0\n").A;
    EXPECT_EQ(dense(A), (Dense{{0, 2, 0}, {3, 0, 5}}));
    EXPECT_THAT(whole(A.value), ElementsAre(0, 2, 3, 5));
}

TEST_F(MatrixMarket, SymmetricStorageIsMirroredWithTheDiagonalOnce) {
    const std::string start = "%%MatrixMarket matrix ";
    EXPECT_EQ(matrix_in(start + "coordinate real symmetric\n2 2 2\n1 1 5\n2 1 7\n"), (Dense{{5, 7}, {7, 0}}));
    EXPECT_EQ(matrix_in(start + "coordinate real hermitian\n2 2 1\n1 2 7\n"), (Dense{{0, 7}, {7, 0}}));
    EXPECT_EQ(matrix_in(start + "coordinate pattern symmetric\n2 2 2\n2 2\n2 1\n"), (Dense{{0, 1}, {1, 1}}));
    EXPECT_EQ(matrix_in(start + "coordinate integer skew-symmetric\n2 2 2\n2 1 7\n1 1 0\n"),
              (Dense{{0, -7}, {7, 0}}));
    EXPECT_EQ(matrix_in(start + "array double symmetric\n3 3\n1\n2\n3\n4\n5\n6\n"),
              (Dense{{1, 2, 3}, {2, 4, 5}, {3, 5, 6}}));
    EXPECT_EQ(matrix_in(start + "array real skew-symmetric\n3 3\n1\n2\n3\n"),
              (Dense{{0, -1, -2}, {1, 0, -3}, {2, 3, 0}}));
}

TEST_F(MatrixMarket, LayoutOfTheTextDoesNotMatter) {
    const std::string long_comment = "%" + std::string(600'000, 'x') + "\n";
    for (const std::string& text : {
             general + "2 2 2\n1 2 3\n2 1 4",
             "\xEF\xBB\xBF" + general + "2 2 2\r\n1 2 3\r\n\r\n2 1 4\r\n",
             "\n% made by hand\n" + general + "% MatrixMarket file\n% AMGX rhs\n2 2 2\n1 2 3\n2 1 4\n",
             fmt::format("{0}{1}2 2 2\n1 2 3\n{1}2 1 4\n{1}", general, long_comment),
             general + "2.0 2.0 2e0\n1.0e+00 2.000 3\n+2 01 4\n",
             general + "%%AMGX 1 base0\n2 2 2\n0 1 3\n1 0 4\n",
             std::string(" %matrixmarket\tMATRIX Coordinate REAL General \n\t2  2 2 % size\n 1\t2 3 # "
                         "a\n%\n2 1 4 \n \n"),
         })
        EXPECT_EQ(matrix_in(text), (Dense{{0, 3}, {4, 0}})) << text.substr(0, 200);
}

TEST_F(MatrixMarket, NumbersInAnySpelling) {
    EXPECT_EQ(
        vectors_in("1.5D+02\n-2d-1\n+3\n.5\n5.\n1E2\n1e-400\n-1D-999\n4.9e-324\n1.25-100\n+.1+101\n", 11),
        (Dense{{150, -0.2, 3, 0.5, 5, 100, 0, 0, 4.9e-324, 1.25e-100, 1e100}}));
}

TEST_F(MatrixMarket, VectorsInEveryForm) {
    for (const std::string& text : {
             array + "3 1\n1\n0\n3\n",
             array + "1 3\n1\n0\n3\n",
             general + "3 1 2\n3 1 3\n1 1 1\n",
             general + "1 3 2\n1 3 3\n1 1 1\n",
             std::string("%%MatrixMarket vector array real general\n3\n1\n0\n3\n"),
             std::string("%%MatrixMarket vector coordinate real general\n3 3\n3 1\n1 1\n3 2\n"),
             std::string("\xEF\xBB\xBF"
                         "1\r\n0\r\n\r\n3"),
             std::string("# saved by NumPy\n1.0\n0.0\n3.0\n"),
         })
        EXPECT_EQ(vectors_in(text, 3), (Dense{{1, 0, 3}})) << text;
    EXPECT_EQ(vectors_in(array + "2 2\n1\n2\n3\n4\n", 2), (Dense{{1, 2}, {3, 4}}));
    EXPECT_EQ(vectors_in(general + "3 2 1\n2 2 7\n", 3), (Dense{{0, 0, 0}, {0, 7, 0}}));
}

TEST_F(MatrixMarket, VectorsThatDoNotFitAreRefused) {
    const auto refusal = [&](const std::string& text, GlobalIndex rows) {
        return std::string(error_of([&] { vectors_in(text, rows); }).what());
    };
    EXPECT_EQ(refusal("1\n2\n", 3),
              "the matrix has 3 rows but " + folder.path("b") + " has 2 values; check --rhs");
    EXPECT_THAT(refusal(array + "3 0\n", 3), HasSubstr("no columns"));
    EXPECT_THAT(refusal(general + "1000000 1000000 1\n1 1 1\n", 1'000'000), HasSubstr("too many columns"));
    EXPECT_THAT(refusal(general + "1000000 64 0\n", 3), HasSubstr("too many columns"));
    EXPECT_THAT(refusal(general + "2000000000 1 1\n1 1 1\n", 3), HasSubstr("too large for 1 entries"));
}

TEST_F(MatrixMarket, ContentsTellVectorsFromMatrices) {
    const auto holds_vectors = [&](const std::string& text) {
        const io::Contents contents = io::read_contents(world(), folder.write("a", text));
        EXPECT_NE(contents.A.has_value(), contents.b.has_value());
        return contents.b.has_value();
    };
    EXPECT_TRUE(holds_vectors(array + "2 1\n1\n2\n"));
    EXPECT_TRUE(holds_vectors("%%MatrixMarket vector coordinate real general\n1 1\n1 5\n"));
    EXPECT_TRUE(holds_vectors("1\n2\n"));
    EXPECT_FALSE(holds_vectors(array + "2 2\n1\n2\n3\n4\n"));
    EXPECT_FALSE(holds_vectors(general + "2 1 1\n1 1 5\n"));
    EXPECT_THAT(error_of([&] { system_in("1\n2\n"); }).what(), HasSubstr(":1: no banner"));
}

TEST_F(MatrixMarket, AmgxVectorsFollowTheMatrix) {
    const std::string matrix = general + "%%NVAMG 1 1 sorted rhs solution\n2 2 1\n1 2 9\n";
    for (const std::string& text : {matrix + "2\n5\n6\n2\n7\n8\n", matrix + "5\n6\n% x\n7\n8\n"}) {
        const System system = system_in(text);
        EXPECT_EQ(dense(system.A), (Dense{{0, 9}, {0, 0}}));
        EXPECT_THAT(whole(system.b.value_or(Vectors{}).values), ElementsAre(5, 6));
        EXPECT_THAT(whole(system.x0.value_or(Vectors{}).values), ElementsAre(7, 8));
        EXPECT_EQ(vectors_in(text, 2, Role::rhs), (Dense{{5, 6}}));
        EXPECT_EQ(vectors_in(text, 2, Role::guess), (Dense{{7, 8}}));
    }
    const std::string rhs_only = general + "%%AMGX rhs\n2 2 1\n1 2 9\n";
    EXPECT_EQ(vectors_in(rhs_only + "2\n5\n6\n", 2, Role::guess), (Dense{{5, 6}}));
    EXPECT_THAT(refusal_of(rhs_only + "2\n5\n"), StartsWith(":5: if 2 is the appended vector's length"));
    EXPECT_THAT(refusal_of(matrix + "2\n5\n6\n2\n7\n"), StartsWith(":9: the file ends before"));
    EXPECT_THAT(refusal_of(matrix + "3\n5\n6\n2\n7\n8\n"),
                StartsWith(":5: expected the appended vector's length"));
}

TEST_F(MatrixMarket, APairThatIsStoredInBothTrianglesIsRefused) {
    const std::string start = "%%MatrixMarket matrix ";
    // The two are the file's first entry and its last, so that different ranks and threads read them.
    constexpr int n = 60'000;
    std::string between;
    for (int i = 2; i < n; ++i) between += fmt::format("{} {} 0.5\n", i + i % 2, i + 1 - i % 2);
    for (const char* symmetry : {"symmetric", "skew-symmetric", "hermitian"}) {
        const std::string text =
            fmt::format("{0}coordinate real {1}\n{2} {2} {2}\n{2} 1 3\n{3}", start, symmetry, n, between);
        EXPECT_THAT(refusal_of(text + fmt::format("1 {} 3\n", n)),
                    HasSubstr("both triangles are: row 60000, column 1 and row 1, column 60000"));
        EXPECT_EQ(world().sum(system_in(text + "1 3 3\n").A.entries()), 2 * n);
    }
    EXPECT_THAT(refusal_of(start + "coordinate pattern symmetric\n2 2 2\n1 2\n2 1\n"),
                HasSubstr("both triangles"));
    EXPECT_THAT(refusal_of(start + "array real symmetric\n2 2\n4\n1\n1\n4\n"), HasSubstr("both triangles"));
    const std::string eigens = start + "coordinate real symmetric\n2 2 3\n1 1 4\n2 1 -1\n1 2 -1\n";
    EXPECT_THAT(refusal_of(archive_of({{"a/a.mtx", eigens}}, "pax")), HasSubstr("both triangles"));
}

TEST_F(MatrixMarket, EntriesMayLieInEitherTriangleAndRepeatWithinIt) {
    EXPECT_EQ(matrix_in("%%MatrixMarket matrix coordinate real symmetric\n3 3 6\n1 2 1\n3 2 5\n1 2 2\n3 2 1\n"
                        "3 1 7\n1 3 0\n"),
              (Dense{{0, 3, 7}, {3, 0, 6}, {7, 6, 0}}));
}

TEST_F(MatrixMarket, TheFieldMayBeUnsignedOrLeftOut) {
    const std::string start = "%%MatrixMarket matrix ";
    EXPECT_EQ(
        matrix_in(start + "coordinate unsigned-integer general\n1 2 2\n1 1 7\n1 2 18446744073709551615\n"),
        (Dense{{7, 0x1p64}}));
    EXPECT_EQ(matrix_in(start + "coordinate general\n1 2 1\n1 2 0.5\n"), (Dense{{0, 0.5}}));
    EXPECT_EQ(matrix_in(start + "array Symmetric\n2 2\n1\n2\n3\n"), (Dense{{1, 2}, {2, 3}}));
}

TEST_F(MatrixMarket, LinesMayEndInCarriageReturns) {
    for (const std::string& text :
         {"%%MatrixMarket matrix coordinate real general\r% note\r 2 2 2\r\r 1 2 3\r\t2 1 4"s,
          general + "2 2 2\r1 2 3\r\n2 1 4\r", general + "2 2 2\r\r\n1\r\t2\r\t3\r\n2\r 1\r 4\r\n"})
        EXPECT_EQ(matrix_in(text), (Dense{{0, 3}, {4, 0}})) << text;
    EXPECT_EQ(vectors_in("1\r2\r3\r", 3), (Dense{{1, 2, 3}}));
    EXPECT_EQ(
        matrix_in(archive_of({{"a", "% note\r%%MatrixMarket matrix array real general\r1 1\r5\r"}}, "pax")),
        Dense{{5}});
}

// Each shift puts another byte of a line at the end of the blocks that text is read in.
TEST_F(MatrixMarket, LineEndingsAreCountedOnceWhereverABlockEnds) {
    constexpr int lines = 200'000;
    for (const std::string ending : {"\r", "\r\n"})
        for (int shift = 0; shift < 3; ++shift) {
            std::string text(shift, ' ');
            for (int k = 0; k < lines; ++k) text += "1" + ending;
            EXPECT_EQ(vectors_in(text, lines), Dense{std::vector<double>(lines, 1)});
            EXPECT_THAT(refusal_of(text + "x"), StartsWith(":200001: "));
        }
}

TEST_F(MatrixMarket, BadFilesGiveLineAndCause) {
    const std::string start = "%%MatrixMarket matrix ", two = general + "2 2 2\n1 1 1\n";
    const std::vector<std::pair<std::string, std::string>> cases{
        {"", ": the file is empty"},
        {"\n% nothing\n", ":2: the file ends before any number"},
        {std::string("\x7f\0\1\2", 4), ": binary data"},
        {"MATLAB 5.0 MAT-file, Platform: GLNXA64",
         ": this MATLAB file is compressed, in an archive or cut short"},
        {std::string("\xFF\xFE%\0%\0", 6), ": the text is UTF-16"},
        {start + "array real general\r1 1\r\rx\r", ":4: \"x\" is not a number"},
        {"2 2 1\n1 1 1\n", ":1: expected a banner"},
        {"1\n2,5\n", ":2: \"2,5\" has a comma, which could be a decimal comma"},
        {"%%MatrixMarkt vector array real general\n1\n5\n", ":1: the banner must start with %%MatrixMarket"},
        {"%%MatrixMarket\xC2\xA0vector\n1\n5\n",
         ":1: the banner must start with %%MatrixMarket and a plain space"},
        {"1\n2 3\n", ":2: expected one number"},
        {start + "coordinate complex general\n1 1 1\n1 1 2\n",
         ":3: expected row, column, real part and imaginary part"},
        {start + "coordinate real\n", ":1: the banner's symmetry is missing"},
        {start + "coordinate rael general\n", ":1: the banner's field is \"rael\""},
        {start + "coordinate general\n2 2 1\n1 1\n", ":3: expected row, column and value"},
        {start + "sparse real general\n", ":1: the banner's format is \"sparse\""},
        {start + "coordinate real general 0-base\n", ":1: the banner ends in \"0-base\""},
        {start + "array pattern general\n", ":1: an array cannot be a pattern"},
        {start + "array real symmetric\n2 3\n", ":2: 2 by 3 is not square"},
        {start + "coordinate real skew-symmetric\n2 2 1\n1 1 5\n", ":3: a skew-symmetric matrix has a zero"},
        {start + "coordinate pattern general\n2 2 1\n1 1 5\n", ":3: expected row and column alone"},
        {general + "% krylith_format 2\n", ":2: krylith_format 2 is newer"},
        {general + "%%AMGX diagonal\n", ":2: AMGX's separate diagonal"},
        {general, ":1: the file ends before its size line"},
        {general + "2 2\n", ":2: expected the size line (rows, columns, entries)"},
        {general + "2 -2 0\n", ":2: the size -2 is negative"},
        {two, ":3: the file ends after 1 of the 2 entries"},
        {two + "2 2 1\n\n1 2 1\n", ":6: more entries than the 2"},
        {two + "0 1 1\n", ":4: row index 0, but Matrix Market counts from 1"},
        {two + "1 3 1\n", ":4: column index 3, but the size line says 2 by 2"},
        {two + "18446744073709551617 1 1\n", ":4: the row index \"18446744073709551617\" is too large"},
        {two + "1.5 1 1\n", ":4: the row index \"1.5\" is not a whole number"},
        {two + "1 1.5\n", ":4: expected row, column and value"},
        {two + "1 1 1 1\n", ":4: expected row, column and value"},
        {two + "1,1,1\n",
         ":4: expected row, column and value, but found \"1,1,1\"; separate numbers with spaces"},
        {two + "1 1 1x\n", ":4: \"1x\" is not a number"},
        {two + "1 1 --1\n", ":4: \"--1\" is not a number"},
        {two + "1 1 1-2\n", ":4: \"1-2\" is not a number"},
        {two + "1 1 NaN\n", ":4: \"NaN\" is not finite"},
        {two + "1 1 -inf\n", ":4: \"-inf\" is not finite"},
        {two + "1 1 1D999\n", ":4: \"1D999\" is not finite"},
        {two + "1 1 1." + std::string(300'000, '0') + "\n", ":4: the line is over the limit"},
        {two + std::string(300'000, ' ') + "1 1 1\n", ":4: the line is over the limit"},
        {general + "2 2 2\n2 1 1e308\n2 1 1e308\n", ": the entries at row 2, column 1"},
        {general + "3 3 3000000000\n1 1 1\n", ":3: the file ends after 1 of the 3000000000 entries"},
        {general + "4000000000 4000000000 3000000000\n1 1 1\n", ":3: the file ends after 1 of"},
        {general + "1000000000000 1000000000000 1\n1 1 1\n",
         ":2: 1000000000000 by 1000000000000 is over the limit"},
        {general + "2000000000 2000000000 3\n1 1 1\n2 2 1\n3 3 1\n",
         ":2: 2000000000 by 2000000000 is too large"},
        {array + "4000000000 4000000000\n1\n", ":2: a dense array"},
        {array + "2000000000 1\n1\n", ":3: the file ends after 1 of"},
        {array + "2000000000 0\n", ":2: 2000000000 by 0 is too large"},
    };
    for (const auto& [text, message] : cases) EXPECT_THAT(refusal_of(text), StartsWith(message));
}

TEST_F(MatrixMarket, TheFirstBadLineWinsWhicheverRankParsesIt) {
    constexpr int lines = 200'000;
    const auto bad_at = [&](int first, int second) {
        std::string text = general + fmt::format("9 9 {}\n", lines);
        for (int line = 3; line < lines + 3; ++line)
            text += line == first || line == second ? "1 1 x\n" : "1 1 1\n";
        return refusal_of(text);
    };
    EXPECT_THAT(bad_at(lines + 2, 0), StartsWith(":200002: "));
    EXPECT_THAT(bad_at(90'000, 190'000), StartsWith(":90000: "));
}

TEST_F(MatrixMarket, CompressedFileCutShortIsRefused) {
    std::string text = array + "200000 1\n";
    for (int k = 0; k < 200'000; ++k) text += "1\n";
    const std::string bytes = compressed(text);
    for (const std::size_t kept : {std::size_t{30}, bytes.size() * 3 / 4, bytes.size() - 4}) {
        const std::string path = folder.write("cut.mtx.gz", bytes.substr(0, kept));
        EXPECT_THAT(error_of([&] { io::read_system(world(), path); }).what(),
                    HasSubstr("damaged or cut short"));
    }
}

// Sums that depend on their order, in a file that spans many blocks, chunks and threads.
TEST_F(MatrixMarket, RepeatsAreSummedInFileOrder) {
    constexpr int n = 150, count = 80'000;
    std::mt19937 random(1);
    Dense sums(n, std::vector<double>(n));
    std::string text = general + fmt::format("{0} {0} {1}\n", n, count);
    for (int k = 0; k < count; ++k) {
        // The first rows are long, and the rest short.
        const std::size_t i = random() % n, j = random() % (i < 20 ? n : 9);
        const double value =
            std::ldexp(1.0 + static_cast<double>(random()), static_cast<int>(random() % 60)) / 3;
        sums[i][j] += value;
        text += fmt::format("{} {} {}\n", i + 1, j + 1, value);
    }
    expect_same(system_in(text).A, balanced(rows_of(sums)));
}

TEST_F(MatrixMarket, WriteThenReadIsExact) {
    const auto any_finite = [] {
        const double value =
            std::bit_cast<double>(*rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>()));
        return *rc::gen::element(std::isfinite(value) ? value : 1.0, 0.0, 0.1, -4.9e-324,
                                 1.7976931348623157e308);
    };
    EXPECT_TRUE(rc::check([&] {
        const int rows = *rc::gen::inRange(1, 12), columns = *rc::gen::inRange(1, 12);
        const std::string path = folder.path(*rc::gen::element<std::string>("a.mtx", "a.mtx.gz", "A.MTX.GZ"));
        Dense matrix(rows, std::vector<double>(columns));
        for (auto& row : matrix) std::generate(row.begin(), row.end(), any_finite);
        const RowBlock A = balanced(rows_of(matrix));
        EXPECT_TRUE(io::write_contents(world(), path, {A}));
        expect_same(io::read_system(world(), path).A, A);

        Vectors x{A.partition, columns};
        for (int k = 0; k < columns; ++k)
            for (GlobalIndex i = A.partition.first(); i < A.partition.end(); ++i)
                x.values.push_back(-matrix[i][k]);
        EXPECT_TRUE(io::write_contents(world(), path, {.x = x}));
        EXPECT_EQ(bits(io::read_vectors(world(), path, Role::solution, A.partition, "").values),
                  bits(x.values));
    }));
}

TEST_F(MatrixMarket, LongVectorsAreWrittenInOrder) {
    std::vector<double> values(250'000);
    std::iota(values.begin(), values.end(), 0.5);
    const Vectors x = share_of(values, Partition::even(world(), std::ssize(values)));
    io::write_contents(world(), folder.path("x.mtx"), {.x = x});
    EXPECT_EQ(
        io::read_vectors(world(), folder.path("x.mtx"), Role::rhs, x.partition, "", {.threads = 3}).values,
        x.values);
}

TEST_F(MatrixMarket, FormatVersion1StaysAsStored) {
    const RowBlock A = balanced(rows_of({{0.1, 0, -2}, {0, 0, 0}, {1e-300, 1.0 / 3, 0}}));
    const Vectors x = share_of({0.1, -2, 1.0 / 3}, A.partition);
    const std::string matrix = project_file("tests/io/samples/matrix_v1.mtx");
    const std::string vector = project_file("tests/io/samples/vector_v1.mtx");
    expect_same(io::read_system(world(), matrix).A, A);
    EXPECT_EQ(io::read_vectors(world(), vector, Role::solution, x.partition, "").values, x.values);

    EXPECT_FALSE(io::write_contents(world(), folder.path("A.mtx"), {A, x}));
    EXPECT_FALSE(
        io::write_contents(world(), folder.path("x.mtx"), {.b = share_of({0, 0, 0}, A.partition), .x = x}));
    EXPECT_EQ(folder.read("A.mtx"), folder.read(matrix));
    EXPECT_EQ(folder.read("x.mtx"), folder.read(vector));
    io::write_contents(world(), folder.path("A.mtx.gz"), {A});
    EXPECT_THAT(folder.read("A.mtx.gz"), StartsWith("\x1f\x8b"));
}

}  // namespace
}  // namespace krylith::test
