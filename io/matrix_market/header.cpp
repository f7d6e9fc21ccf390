#include "io/matrix_market/header.hpp"

#include <algorithm>
#include <initializer_list>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/text_file.hpp"
#include "io/text_line.hpp"

namespace krylith::io {
namespace {

using Header = MatrixMarketHeader;
constexpr std::size_t none = std::string_view::npos;

// Names the other kinds of file that users are likely to give.
void require_text(const std::string& path, std::string_view start) {
    constexpr std::size_t tar_magic_at = 257, bytes_to_judge = 512;
    start = start.substr(0, bytes_to_judge);
    if (start.empty()) throw input_error("{}: the file is empty", path);
    if (start.starts_with("MATLAB 5.0 MAT-file"))
        throw input_error(
            "{}: this MATLAB file is compressed, in an archive or cut short; unpack it, or copy it again",
            path);
    if (start.starts_with("\x89HDF\r\n") || start.starts_with("MATLAB 7.3 MAT-file"))
        throw input_error(
            "{}: this HDF5 file is compressed, in an archive or cut short; unpack it, or copy it again",
            path);
    if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF"))
        throw input_error("{}: the text is UTF-16 or UTF-32; save it as UTF-8 or ASCII", path);
    if (start.find('\0') != none && (start.starts_with("PK") || start.find("ustar") == tar_magic_at))
        throw input_error(
            "{}: this is a zip archive, or a tar inside another; unpack it, and give the matrix file in it",
            path);
    if (std::any_of(start.begin(), start.end(), [](char c) { return static_cast<unsigned char>(c) < '\t'; }))
        throw input_error(
            "{}: binary data in no known format; give Matrix Market, Harwell-Boeing, PETSc binary, HDF5, or "
            "a file of SciPy, NumPy or MATLAB",
            path);
}

std::string_view take_choice(const TextLine& line, std::string_view& words, std::string_view name,
                             std::initializer_list<std::string_view> choices) {
    const std::string_view word = take_word(words);
    if (std::find(choices.begin(), choices.end(), word) == choices.end())
        throw line.error("the banner's {} is {}, but must be one of: {}", name,
                         word.empty() ? "missing" : quoted_word(word), fmt::join(choices, ", "));
    return word;
}

void read_banner(Header& header, const TextLine& line, std::string_view words) {
    header.has_banner = true;
    header.is_vector = take_choice(line, words, "object", {"matrix", "vector"}) == "vector";
    header.is_coordinate = take_choice(line, words, "format", {"coordinate", "array"}) == "coordinate";
    const std::initializer_list<std::string_view> symmetries{"general", "symmetric", "skew-symmetric",
                                                             "hermitian"};
    std::string_view rest = words;
    const std::string_view field = take_word(rest);
    header.is_complex = field == "complex";
    // With no field, the values are real.
    if (std::ranges::count(symmetries, field) == 0)
        take_choice(line, words, "field",
                    {"real", "double", "complex", "integer", "unsigned-integer", "pattern"});
    header.is_pattern = field == "pattern";
    const std::string_view symmetry = take_choice(line, words, "symmetry", symmetries);
    if (symmetry != "general")
        header.symmetry = symmetry == "skew-symmetric" ? Symmetry::skew
                          : symmetry == "hermitian"    ? Symmetry::hermitian
                                                       : Symmetry::symmetric;

    if (const std::string_view extra = take_word(words); !extra.empty() && !starts_comment(extra[0]))
        throw line.error("the banner ends in {}, which is not part of Matrix Market", quoted_word(extra));
    if (header.is_pattern && !header.is_coordinate)
        throw line.error("an array cannot be a pattern; one of the two words is wrong");
}

// Block sizes and `sorted` change nothing: indices count scalars.
void read_amgx_banner(Header& header, const TextLine& line, std::string_view words) {
    for (auto word = take_word(words); !word.empty(); word = take_word(words)) {
        if (word == "rhs") header.has_rhs = true;
        if (word == "solution") header.has_solution = true;
        if (word == "base0") header.first_index = 0;
        if (word == "diagonal")
            throw line.error("AMGX's separate diagonal is not read; store the diagonal among the entries");
    }
}

void read_comment(Header& header, std::string_view text) {
    const std::size_t percents = std::min(text.find_first_not_of('%'), text.size());
    const std::string lower = lower_case(text.substr(percents, TextFile::block_bytes / 2));
    std::string_view words = lower;
    const std::string_view keyword = take_word(words);
    const TextLine line(header.input.name, header.lines, words);
    // Elsewhere than on the first line, only the exact form is told from prose that starts with the word.
    const bool exact = percents == 2 && lower.starts_with(keyword);
    if (keyword == "matrixmarket" && !header.has_banner &&
        (exact || header.lines == 1 || !is_blank(lower[0])))
        read_banner(header, line, words);
    if (header.lines == 1 && exact && !keyword.empty() && !header.has_banner)
        throw line.error("the banner must start with %%MatrixMarket and a plain space, but is {}",
                         quoted_word(text));
    if ((keyword == "amgx" || keyword == "nvamg") && exact && header.has_banner)
        read_amgx_banner(header, line, words);
    if (keyword == "krylith_format" && line.whole_number(0, "format version") > matrix_market_version)
        throw line.error("krylith_format {} is newer than the {} that this Krylith reads; upgrade Krylith",
                         line.word(0), matrix_market_version);
}

void read_size(Header& header, const TextLine& line) {
    const int dimensions = header.is_vector ? 1 : 2;
    line.require_count(dimensions + (header.is_coordinate ? 1 : 0),
                       fmt::format("the size line ({}{})", header.is_vector ? "length" : "rows, columns",
                                   header.is_coordinate ? ", entries" : ""));
    const auto size = [&](int k) {
        const GlobalIndex value = line.whole_number(k, "size");
        if (value < 0) throw line.error("the size {} is negative", value);
        return value;
    };
    const GlobalIndex rows = header.rows = size(0), columns = header.columns = header.is_vector ? 1 : size(1);
    require_numberable(header.size_line(), rows, columns);
    if (header.symmetry != Symmetry::general && rows != columns)
        throw line.error("{} by {} is not square, so the banner must say general", rows, columns);

    if (header.is_coordinate)
        header.stored = size(dimensions);
    else if (static_cast<double>(rows) * static_cast<double>(columns) > 0x1p53)
        throw line.error("a dense array of {} by {} is too large; check the size", rows, columns);
    else if (header.symmetry == Symmetry::general)
        header.stored = rows * columns;
    else
        header.stored = rows * (header.symmetry == Symmetry::skew ? rows - 1 : rows + 1) / 2;
}

}  // namespace

Header read_matrix_market_header(const Input& input) {
    const std::string& path = input.name;
    TextFile file(input);
    Header header{input};
    std::string_view lines = file.next_lines();
    require_text(path, lines);
    for (; !lines.empty(); lines = lines.empty() ? file.next_lines() : lines) {
        const std::string_view text = take_line(lines);
        ++header.lines;
        const auto first = std::find_if_not(text.begin(), text.end(), is_blank);
        if (first == text.end()) continue;
        if (starts_comment(*first)) {
            read_comment(header, {first, text.end()});
            continue;
        }
        const TextLine line(path, header.lines, text);
        if (header.has_banner) {
            read_size(header, line);
            header.body_begin = file.offset_of(text.data()) + 1;
        } else {
            line.require_count(
                1,
                "a banner such as `%%MatrixMarket matrix coordinate real general`, a whole Harwell-Boeing "
                "header, or a vector with one number a line");
            header.lines = 0;
        }
        return header;
    }
    throw input_error("{}:{}: the file ends before {}", path, header.lines,
                      header.has_banner ? "its size line" : "any number");
}

}  // namespace krylith::io
