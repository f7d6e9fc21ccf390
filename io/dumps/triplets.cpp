// Nothing in such a file states its size or where it counts from, so the root reads it all, and says what it
// concluded.
#include <cmath>
#include <deque>

#include "io/assembly.hpp"
#include "io/dumps/dumps.hpp"
#include "io/dumps/table.hpp"
#include "io/dumps/triplet_columns.hpp"
#include "io/text_file.hpp"
#include "io/text_line.hpp"

namespace krylith::io {
namespace {

struct Triplet {
    std::uint32_t row, column;
    double re, im;
};

class TripletReader {
public:
    explicit TripletReader(const Input& input) : name_(input.name) {
        for_each_line(input, [&](std::int64_t number, std::string_view text) {
            take(number, text);
            return true;
        });
        if (triplets_.empty())
            throw input_error("{}: there is no line with a row, a column and a value", name_);
    }

    // Returns the shape.
    std::array<GlobalIndex, 2> conclude(Entries& entries, std::string& note) {
        if (stated_entries_ && *stated_entries_ != std::ssize(triplets_))
            throw input_error("{}: it states {} entries, but has {}", name_, *stated_entries_,
                              triplets_.size());
        const std::optional<Triplet> stated = take_size_line();
        GlobalIndex least = 1, most = 0;
        for (const Triplet& t : triplets_)
            least = std::min<GlobalIndex>({least, t.row, t.column}),
            most = std::max<GlobalIndex>({most, t.row, t.column});
        const GlobalIndex size = most + 1 - least;
        const std::array<GlobalIndex, 2> shape{stated ? stated->row : size, stated ? stated->column : size};
        entries.is_complex = columns_.is_complex();
        require_numberable(name_, shape[0], shape[1] * (entries.is_complex ? 2 : 1));
        require_plausible_shape(name_, shape[0], shape[1], std::ssize(triplets_));
        for (; !triplets_.empty(); triplets_.pop_front()) {
            const Triplet& t = triplets_.front();
            if (t.row - least >= shape[0] || t.column - least >= shape[1])
                throw input_error(
                    "{}: an index 0 shows that it counts from 0, but row {}, column {} is then outside its "
                    "size line's {} by {}",
                    name_, t.row, t.column, shape[0], shape[1]);
            entries.add_value(t.row - least, t.column - least, {t.re, t.im});
        }
        note = fmt::format("triplets that count from {}, since {} index is 0; the size is {} by {}, from {}",
                           least, least == 0 ? "an" : "no", shape[0], shape[1],
                           stated ? "the first line" : "the largest index");
        if (columns_.is_named)
            note += fmt::format("; by the header, row, column and value are cells {}, {} and {} of {}",
                                columns_.row + 1, columns_.column + 1, columns_.value + 1, columns_.count);
        else if (has_title_)
            note += "; no header is recognised, so the order is row, column, value";
        return shape;
    }

private:
    void take(std::int64_t number, std::string_view text) {
        TableLine table(text);
        if (table.cells.empty()) return take_comment(number, text);
        if (table.cells.size() == 2 && table.cells.back() == "*")
            throw input_error("{}:{}: this scales the numbers after it; print them with `format long g`",
                              name_, number);
        const int count = static_cast<int>(table.cells.size());
        if (triplets_.empty() && !starts_data(number, table)) return name_columns(table);
        const auto is_whole = [&] {
            return count == columns_.count ||
                   (table.ends_with_empty_cell && count > columns_.last_used() && count < columns_.count);
        };
        if (triplets_.empty()) first_line_ = number;
        if (triplets_.empty() && count == 3 && !is_whole() && !columns_.is_complex())
            columns_ = columns_.without_other_names();
        if (!is_whole())
            throw input_error("{}:{}: expected {}, but found {}{}", name_, number,
                              columns_.count == 3 ? "row, column and value" : "a cell under each name",
                              quoted_word(text.substr(0, text.find_last_not_of('\r') + 1)),
                              count == 4 && triplets_.empty()
                                  ? "; for complex values, or other columns, name them in a header such as "
                                    "row,col,real,imag; write decimal points, not commas"
                                  : "");
        std::string& plain = line_;
        plain.clear();
        for (const int k : {columns_.row, columns_.column, columns_.value, columns_.imaginary}) {
            const std::string_view cell = k == TripletColumns::absent ? "0" : table.cells[k];
            if (cell.empty() || cell.starts_with('#') || std::ranges::any_of(cell, is_blank))
                throw input_error("{}:{}: cell {} holds {}, which is not one number", name_, number, k + 1,
                                  quoted_word(cell));
            plain.append(cell).push_back(' ');
        }
        if (table.has_decimal_commas) settle_decimal_mark(number, plain);
        const TextLine line(name_, number, plain);
        line.require_count(4, "row, column and value");
        const auto index = [&](int k, const char* what) {
            const GlobalIndex value = line.whole_number(k, what);
            if (value < 0 || value >= largest_dimension)
                throw line.error("the {} {} is not from 0 to {}", what, value, largest_dimension - 1);
            return static_cast<std::uint32_t>(value);
        };
        triplets_.push_back(
            {index(0, "row"), index(1, "column"), line.finite_number(2), line.finite_number(3)});
    }

    // Tells the first entry from a title or a header, and refuses a line that could be either.
    bool starts_data(std::int64_t number, const TableLine& table) {
        if (!columns_.is_named && std::ranges::equal(table.cells, std::array{"0", "1", "2"}))
            throw input_error(
                "{}:{}: this could be an entry, or pandas' header; put row,col,value above it, or in its "
                "place",
                name_, number);
        if (table.is_data()) return true;
        const int count = static_cast<int>(table.cells.size());
        if (count <= columns_.last_used() || count > columns_.count || !table.may_be_data()) {
            has_title_ = true;
            return false;
        }
        if (!starts_as_number(table.cells[columns_.row]))
            throw input_error("{}:{}: the row {} is not a number; if the line is a title, start it with %",
                              name_, number, quoted_word(table.cells[columns_.row]));
        return true;
    }

    // NumPy writes its header as a comment, and Octave what it knows of each variable.
    void take_comment(std::int64_t number, std::string_view text) {
        const std::size_t mark = text.find_first_not_of(" \t#%");
        if (mark == std::string_view::npos) return;
        if (triplets_.empty()) {
            has_title_ = true;
            const TableLine comment(text.substr(mark));
            if (comment.cells.size() >= 3 &&
                (!columns_.is_named || std::ssize(comment.cells) < columns_.count))
                name_columns(comment);
        } else if (text.starts_with("# name: ")) {
            throw input_error("{}:{}: a second variable starts here; save the matrix alone, or with save -v7",
                              name_, number);
        }
        if (text.starts_with("# type: sparse")) is_octaves_ = true;
        if (is_octaves_ && text.starts_with("# nnz: "))
            stated_entries_ = TextLine(name_, number, text.substr(6)).whole_number(0, "number of entries");
    }

    void name_columns(const TableLine& table) {
        std::vector<std::string> names;
        for (const std::string_view cell : table.cells) names.push_back(lower_case(cell));
        if (const TripletColumns found = TripletColumns::named(names); found.is_named) columns_ = found;
    }

    // In a file that has both, one of them parts thousands.
    void settle_decimal_mark(std::int64_t number, std::string& plain) {
        has_comma_ |= plain.find(',') != std::string::npos;
        has_point_ |= plain.find('.') != std::string::npos;
        if (has_comma_ && has_point_)
            throw input_error(
                "{}:{}: the file's numbers have both commas and points; save them with no thousands "
                "separator",
                name_, number);
        std::ranges::replace(plain, ',', '.');
    }

    // Matrix Market without its banner starts with rows, columns and entries, which would pass for an entry.
    std::optional<Triplet> take_size_line() {
        const Triplet first = triplets_.front();
        const auto count = static_cast<double>(triplets_.size() - 1);
        bool is_repeated = false, is_reached = false;
        for (auto t = triplets_.begin() + 1; t != triplets_.end(); ++t) {
            if (t->row > first.row || t->column > first.column) return {};
            is_repeated |= t->row == first.row && t->column == first.column;
            is_reached |= t->row == first.row;
        }
        if (count == 0 || first.im != 0 || first.re != std::trunc(first.re) || first.re < first.row)
            return {};
        const bool may_be_cut = first.re > count && first.re <= 1.0 * first.row * first.column;
        if (first.re != count && (may_be_cut || is_repeated || !is_reached))
            throw input_error(
                "{}:{}: this looks like a size line for {} entries, but {} follow; if it is an entry, move "
                "it further down",
                name_, first_line_, first.re, count);
        if (first.re != count) return {};
        triplets_.pop_front();
        return first;
    }

    const std::string& name_;
    TripletColumns columns_;
    std::deque<Triplet> triplets_;
    std::string line_;
    std::int64_t first_line_ = 0;
    std::optional<GlobalIndex> stated_entries_;
    bool has_comma_ = false, has_point_ = false, has_title_ = false, is_octaves_ = false;
};

}  // namespace

bool looks_like_triplets(const Input& input) {
    if (input.start.find('\0') != std::string::npos) return false;
    // Matrix Market that has lost its banner may hold half of a symmetric matrix.
    if (const std::string name = lower_case(input.name); name.ends_with(".mtx") || name.ends_with(".mtx.gz"))
        return false;
    bool has_three = false, has_header = false;
    for_each_line(input, [&](std::int64_t number, std::string_view text) {
        const TableLine line(text);
        if (lower_case(text.substr(0, 100)).find("matrixmarket") != std::string::npos ||
            text.starts_with("%%"))
            return false;
        has_three = line.is_data() && line.cells.size() >= (has_header ? 2 : 3);
        has_header |= line.cells.size() >= 3;
        return !line.is_data() && number < 1000;
    });
    return has_three;
}

System read_triplets(const Communicator& comm, const Input& input, int threads) {
    Entries entries;
    std::string note;
    std::array<GlobalIndex, 2> shape{};
    if (comm.is_root()) shape = TripletReader(input).conclude(entries, note);
    comm.broadcast(shape);
    comm.broadcast(entries.is_complex);
    comm.broadcast(note);
    return {.A = assemble(comm, std::move(entries), shape[0], shape[1], input.name, threads), .note = note};
}

}  // namespace krylith::io
