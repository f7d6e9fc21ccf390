// The header's lines: a title; counts of lines; type and sizes; formats; and, if the fifth count is not 0,
// the right-hand sides' type and sizes.

#include "io/harwell_boeing/header.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include "io/harwell_boeing/harwell_boeing.hpp"

namespace krylith::io {
namespace {

using Header = HarwellBoeingHeader;

bool is_letter(char c) { return ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z'); }

// How many lines that are not blank come before the type and the formats. The title may be blank.
std::optional<int> lines_before_type(std::string_view start) {
    bool follows_counts = false, follows_type = false;
    for (int count = 0; !start.empty();) {
        std::string_view line = take_line(start);
        const std::string_view word = take_word(line);
        if (word.empty()) continue;
        if (follows_type && word[0] == '(') return count - 1;
        follows_type = follows_counts && word.size() == 3 && std::all_of(word.begin(), word.end(), is_letter);
        follows_counts = '0' <= word.back() && word.back() <= '9';
        ++count;
    }
    return {};
}

std::string_view next_header_line(Cards& cards) {
    const std::string_view line = cards.next();
    if (line.empty()) throw cards.error("the file ends in its header; is it cut short?");
    return line;
}

// From `least` to `most` of them. Those left out are 0, as Fortran reads blanks.
std::vector<GlobalIndex> sizes_in(const Cards& cards, std::string_view line, std::size_t least,
                                  std::size_t most, std::string_view names) {
    std::vector<GlobalIndex> sizes;
    for (std::string_view word = take_word(line); !word.empty(); word = take_word(line)) {
        GlobalIndex size = 0;
        const auto [end, failure] = std::from_chars(word.data(), word.data() + word.size(), size);
        if (failure != std::errc() || end != word.data() + word.size() || size < 0 ||
            size > GlobalIndex{1} << 53)
            throw cards.error("expected {}, but found {}", names, quoted_word(word));
        sizes.push_back(size);
    }
    if (sizes.size() < least || sizes.size() > most)
        throw cards.error("expected {}, but found {} numbers", names, sizes.size());
    sizes.resize(most);
    return sizes;
}

void read_type_line(Header& header, Cards& cards) {
    std::string_view line = next_header_line(cards);
    const std::string_view word = take_word(line);
    const std::string type = lower_case(word);
    if (type.size() != 3 || std::string_view("rcipq").find(type[0]) == std::string_view::npos ||
        std::string_view("urshz").find(type[1]) == std::string_view::npos ||
        (type[2] != 'a' && type[2] != 'e'))
        throw cards.error("{} is not a Harwell-Boeing matrix type, such as RUA or RSA", quoted_word(word));

    if (type[2] == 'e') throw cards.error("the matrix is elemental (type {}); save it assembled", word);
    if (type[0] == 'q')
        throw cards.error("the values of type {} lie in another file; save them with the matrix", word);
    header.is_pattern = type[0] == 'p';
    header.is_complex = type[0] == 'c';
    if (type[1] == 's') header.symmetry = Symmetry::symmetric;
    if (type[1] == 'h') header.symmetry = Symmetry::hermitian;
    if (type[1] == 'z') header.symmetry = Symmetry::skew;

    const auto sizes = sizes_in(cards, line, 3, 4, "the numbers of rows, columns and entries");
    header.rows = sizes[0];
    header.columns = sizes[1];
    header.entries = sizes[2];
    header.size_line = cards.place();
    require_numberable(header.size_line, header.rows, header.columns);
    if (header.symmetry != Symmetry::general && header.rows != header.columns)
        throw cards.error("{} by {} is not square, so the type cannot be {}", header.rows, header.columns,
                          word);
}

// By their parentheses, since not every writer keeps to the columns.
std::vector<std::string_view> formats_in(std::string_view line) {
    std::vector<std::string_view> formats;
    std::size_t begin = 0;
    for (std::size_t k = 0, depth = 0; k < line.size(); ++k) {
        if (line[k] == '(' && depth++ == 0) begin = k;
        if (line[k] == ')' && depth > 0 && --depth == 0) formats.push_back(line.substr(begin, k + 1 - begin));
    }
    return formats;
}

void read_format_line(Header& header, Cards& cards, bool has_vectors) {
    const std::vector<std::string_view> formats = formats_in(next_header_line(cards));
    const auto format = [&](std::size_t k, std::string_view of, bool integers) {
        if (k >= formats.size()) throw cards.error("the format of the {} is missing", of);
        const std::optional<FortranFormat> parsed = FortranFormat::parse(formats[k]);
        if (!parsed || (integers && !parsed->is_integer))
            throw cards.error("the format of the {} is {}, but must be one repeated field, such as {}", of,
                              quoted_word(formats[k]), integers ? "(16I5)" : "(1P,4E20.12)");
        return *parsed;
    };
    header.pointer_format = format(0, "column pointers", true);
    header.index_format = format(1, "row indices", true);
    if (!header.is_pattern) header.value_format = format(2, "values", false);
    if (has_vectors) header.vector_format = format(formats.size() > 3 ? 3 : 2, "right-hand sides", false);
}

void read_rhs_line(Header& header, Cards& cards) {
    const std::string_view line = next_header_line(cards);
    const std::size_t numbers = std::min(line.find_first_of("0123456789-"), line.size());
    std::string type = lower_case(line.substr(0, numbers));
    std::erase_if(type, is_blank);
    if (type.empty() || (type[0] != 'f' && type[0] != 'm') || type.size() > 3)
        throw cards.error("expected the right-hand sides' type, such as F, FGX or M, but found {}",
                          quoted_word(line));
    header.has_sparse_rhs = type[0] == 'm';
    header.has_guess = type.find('g') != std::string_view::npos;
    header.has_solution = type.find('x') != std::string_view::npos;
    const auto sizes = sizes_in(cards, line.substr(numbers), header.has_sparse_rhs ? 2 : 1, 2,
                                "the numbers of right-hand sides and of their entries");
    header.right_hand_sides = sizes[0];
    header.rhs_entries = sizes[1];
    header.rhs_line = cards.place();
    if (header.right_hand_sides > std::numeric_limits<int>::max() / 4 ||
        (header.rows == 0 && header.right_hand_sides > 1))
        throw cards.error("{} right-hand sides are too many; check the number", header.right_hand_sides);
}

}  // namespace

std::string_view Cards::next() {
    for (;;) {
        if (lines_.empty()) lines_ = file_.next_lines();
        if (lines_.empty()) return {};
        std::string_view line = take_line(lines_);
        ++line_;
        if (line.size() >= TextFile::block_bytes)
            throw error("the line is over the limit of {} bytes", TextFile::block_bytes);
        while (!line.empty() && is_blank(line.back())) line.remove_suffix(1);
        if (!line.empty()) return line;
    }
}

bool is_harwell_boeing(const Input& input) { return lines_before_type(start_as_text(input)).has_value(); }

Header read_harwell_boeing_header(const Input& input, Cards& cards) {
    for (int titles = lines_before_type(start_as_text(input)).value_or(0) - 1; titles > 0; --titles)
        cards.next();
    // Writers get these counts wrong, and the sizes and formats imply them.
    const bool has_vectors = sizes_in(cards, next_header_line(cards), 3, 5, "4 or 5 counts of lines")[4] > 0;
    Header header;
    read_type_line(header, cards);
    read_format_line(header, cards, has_vectors);
    if (has_vectors) read_rhs_line(header, cards);
    return header;
}

}  // namespace krylith::io
