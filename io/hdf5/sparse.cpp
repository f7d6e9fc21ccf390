#include "io/hdf5/sparse.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/assembly.hpp"
#include "io/hdf5/binsparse.hpp"
#include "io/large_vector.hpp"
#include "io/text_line.hpp"
#include "kernels/cpu/threads.hpp"
#include "kernels/totals.hpp"

namespace krylith::io::hdf5 {
namespace {

bool is_matlab_sparse(const Object& group) { return group.has_attribute("MATLAB_sparse"); }

bool is_binsparse(const Object& group) {
    return group.has_attribute("binsparse") ||
           (group.has_dataset("indices_1") && group.has_dataset("values")) || group.has_dataset("binsparse");
}

const char* name_of(Layout layout) { return layout == Layout::csr ? "csr" : "csc"; }

// One of a matrix's three arrays.
struct Sequence {
    Object dataset;
    GlobalIndex length = 0;
    int axis = 0;
    bool is_complex = false;
    int numbers_each = 1;  // of the dataset, for one value

    template <class T>
    std::vector<T> read(const Communicator& comm, GlobalIndex first, GlobalIndex count,
                        int threads = 1) const {
        return length > 0
                   ? read_slice<T>(comm, dataset, {first * numbers_each, count * numbers_each, axis}, threads)
                   : std::vector<T>();
    }
};

Object open_dataset(const Object& group, const char* name) {
    std::optional<Object> dataset = group.find(name);
    if (!dataset || !dataset->is_dataset())
        throw input_error("{}: the matrix has no dataset {}", group.place.text(), name);
    return std::move(*dataset);
}

Sequence no_sequence(const Object& group) { return {{group.place, Handle(H5I_INVALID_HID)}}; }

Sequence open_sequence(const Object& group, const char* name, bool integers) {
    // MATLAB leaves out the arrays that an all-zero matrix has no use for.
    if (is_matlab_sparse(group) && std::string_view(name) != "jc" && !group.find(name))
        return no_sequence(group);
    Object dataset = open_dataset(group, name);
    dataset.require_readable(!integers);
    if (integers && dataset.type_class() != H5T_INTEGER)
        throw input_error("{}: must hold integers", dataset.place.text());
    const std::vector<GlobalIndex> shape = dataset.shape();
    if (shape.size() != 1 && (shape.size() != 2 || (shape[0] != 1 && shape[1] != 1)))
        throw input_error("{}: must have one dimension, but its shape is ({})", dataset.place.text(),
                          fmt::join(shape, ", "));
    const int axis = shape.size() == 2 && shape[0] == 1 ? 1 : 0;
    const bool is_complex = dataset.is_complex();
    return {std::move(dataset), shape[axis], axis, is_complex};
}

Layout layout_in_file(const Object& group) {
    if (is_matlab_sparse(group)) return Layout::csc;
    for (const char* attribute : {"encoding-type", "h5sparse_format", "format"}) {
        const std::string text = group.text_attribute(attribute);
        const std::string start = lower_case(text.substr(0, 3));
        if (start == "csr") return Layout::csr;
        if (start == "csc") return Layout::csc;
        if (start == "bsr" || start == "coo")
            throw input_error("{}: {} is \"{}\"; save the matrix as CSR or CSC", group.place.text(),
                              attribute, text);
    }
    return Layout::unstated;
}

// A matrix as its file describes it. A line is a row of CSR or a column of CSC.
// With coordinates, `starts` holds each entry's line.
struct Compressed {
    Place place;
    Sequence starts, indices, values;
    GlobalIndex rows = 0, columns = 0;
    Layout layout = Layout::unstated;
    bool may_have_spare_room = false;
    Binsparse form{};
    int threads = 1;  // that may read it

    GlobalIndex lines() const { return layout == Layout::csr ? rows : columns; }
    GlobalIndex line_length() const { return layout == Layout::csr ? columns : rows; }
};

Layout choose_layout(const Compressed& matrix, Layout stated, Layout asked) {
    const GlobalIndex lines = matrix.starts.length - 1;
    Layout layout = stated;
    if (layout == Layout::unstated && matrix.rows != matrix.columns)
        layout = lines == matrix.columns ? Layout::csc : Layout::csr;
    const GlobalIndex needed = layout == Layout::csc ? matrix.columns : matrix.rows;
    if (lines != needed)
        throw input_error("{}: {} has {} values, but a {} by {} matrix in {} layout needs {}",
                          matrix.place.text(), matrix.starts.dataset.name(), matrix.starts.length,
                          matrix.rows, matrix.columns,
                          layout == Layout::unstated ? "either" : name_of(layout), needed + 1);
    if (layout == Layout::unstated && asked == Layout::unstated)
        throw input_error(
            "{}: the file does not say whether this square matrix is CSR or CSC, and a guess could "
            "solve the transpose; give --layout csr or --layout csc, or set its attribute encoding-type to "
            "csr_matrix or csc_matrix",
            matrix.place.text());
    if (layout != Layout::unstated && asked != Layout::unstated && layout != asked)
        throw input_error("{}: the file holds {} layout, not {}; leave out --layout", matrix.place.text(),
                          name_of(layout), name_of(asked));
    return layout == Layout::unstated ? asked : layout;
}

void require_one_per_index(const Compressed& matrix, GlobalIndex count, const char* what) {
    if (count != matrix.indices.length)
        throw input_error("{}: there are {} indices but {} {}", matrix.place.text(), matrix.indices.length,
                          count, what);
}

std::string binsparse_text(const Object& group) {
    constexpr GlobalIndex most_bytes = 1 << 20;
    if (group.has_attribute("binsparse")) return group.text_attribute("binsparse");
    for (const char* name : {"binsparse", "metadata"})
        if (group.has_dataset(name)) return open_dataset(group, name).text(most_bytes);
    throw input_error("{}: has the arrays of Binsparse, but no attribute binsparse that describes them",
                      group.place.text());
}

Sequence open_binsparse_values(const Object& group, const Binsparse& form) {
    if (form.one_value && !form.is_complex) return {open_dataset(group, "values")};
    Sequence values = open_sequence(group, "values", false);
    if (form.is_complex && !values.is_complex) {
        if (values.length % 2 != 0)
            throw input_error("{}: holds {} numbers, but complex values are two each",
                              values.dataset.place.text(), values.length);
        values.length /= 2;
        values.is_complex = true;
        values.numbers_each = 2;
    }
    if (form.one_value && values.length != 1)
        throw input_error("{}: must hold one value, not {}", values.dataset.place.text(), values.length);
    return values;
}

Compressed describe_binsparse(const Object& group, Layout asked) {
    const Binsparse form = parse_binsparse(binsparse_text(group), group.place.text());
    if (const double fill = form.has_fill_value ? open_dataset(group, "fill_value").single_number() : 0;
        fill != 0)
        throw input_error(
            "{}: the fill value is {}, so absent entries are not zero; save the matrix with a "
            "fill value of 0",
            group.place.text(), fill);
    Compressed matrix{group.place,
                      open_sequence(group, form.coordinates ? "indices_0" : "pointers_to_1", true),
                      open_sequence(group, "indices_1", true),
                      open_binsparse_values(group, form),
                      form.rows,
                      form.columns,
                      form.layout};
    matrix.form = form;
    if (!form.one_value) require_one_per_index(matrix, matrix.values.length, "values");
    if (form.entries) require_one_per_index(matrix, *form.entries, "entries in the Binsparse description");
    if (form.coordinates)
        require_one_per_index(matrix, matrix.starts.length, "in indices_0");
    else
        matrix.layout = choose_layout(matrix, form.layout, asked);
    require_plausible_shape(group.place.text(), matrix.rows, matrix.columns,
                            (form.coordinates ? 0 : matrix.lines()) + matrix.indices.length);
    return matrix;
}

Compressed describe(const Object& group, Layout asked) {
    if (is_binsparse(group)) return describe_binsparse(group, asked);
    const bool matlab = is_matlab_sparse(group);
    const Layout stated = layout_in_file(group);
    Compressed matrix{group.place, open_sequence(group, matlab ? "jc" : "indptr", true),
                      open_sequence(group, matlab ? "ir" : "indices", true),
                      open_sequence(group, "data", false)};
    require_one_per_index(matrix, matrix.values.length, "values");
    auto shape = matlab ? group.sizes("MATLAB_sparse", 1) : group.sizes("h5sparse_shape", 2);
    if (!shape) shape = group.sizes("shape", 2);
    if (!shape)
        throw input_error("{}: the matrix has no shape; add an attribute shape = (rows, columns)",
                          group.place.text());
    matrix.rows = shape->front();
    matrix.columns = matlab ? std::max<GlobalIndex>(0, matrix.starts.length - 1) : shape->back();
    matrix.layout = choose_layout(matrix, stated, asked);
    matrix.may_have_spare_room = matlab;
    require_plausible_shape(group.place.text(), matrix.rows, matrix.columns,
                            matrix.lines() + matrix.values.length);
    return matrix;
}

// One more offset than this rank has lines. Open MPI 4 returns wrong data from collective reads that
// overlap, so the offset that neighbours share is read once and passed on.
std::vector<GlobalIndex> read_offsets(const Communicator& comm, const Sequence& offsets,
                                      const Partition& lines, int threads) {
    const bool last_rank = comm.rank() == comm.size() - 1;
    auto mine = offsets.read<GlobalIndex>(comm, lines.first(),
                                          GlobalIndex{lines.count()} + (last_rank ? 1 : 0), threads);
    const auto firsts = comm.all_gather(mine.empty() ? 0 : mine.front());
    if (!last_rank) mine.push_back(firsts[std::min(lines.owner(lines.end()), comm.size() - 1)]);
    return mine;
}

std::vector<GlobalIndex> read_starts(const Communicator& comm, const Compressed& matrix,
                                     const Partition& lines) {
    std::vector<GlobalIndex> starts = read_offsets(comm, matrix.starts, lines, matrix.threads);
    const std::string where = matrix.starts.dataset.place.text();
    const GlobalIndex stored = matrix.indices.length;
    if (lines.first() == 0 && starts[0] != 0)
        throw input_error("{}: starts at {}, but offsets and indices count from 0", where, starts[0]);
    for (std::size_t i = 0; i < starts.size(); ++i) {
        if (i > 0 && starts[i] < starts[i - 1])
            throw input_error("{}: falls from {} to {} at position {}; offsets must not decrease", where,
                              starts[i - 1], starts[i], lines.first() + i);
        if (starts[i] < 0 || starts[i] > stored)
            throw input_error("{}: offset {} at position {} lies outside the {} stored entries", where,
                              starts[i], lines.first() + i, stored);
    }
    if (lines.end() == lines.total() && starts.back() != stored && !matrix.may_have_spare_room)
        throw input_error("{}: ends at {}, but there are {} stored entries", where, starts.back(), stored);
    return starts;
}

std::vector<GlobalIndex> read_indices(const Communicator& comm, const Compressed& matrix,
                                      const Sequence& sequence, bool of_columns, GlobalIndex first,
                                      GlobalIndex count) {
    std::vector<GlobalIndex> indices = sequence.read<GlobalIndex>(comm, first, count, matrix.threads);
    const GlobalIndex end = of_columns ? matrix.columns : matrix.rows;
    const Occurrences outside = cpu::reduce<Occurrences>(
        Device::cpu(matrix.threads), static_cast<Index>(count), [&](Index p, Occurrences& found) {
            if (indices[p] < 0 || indices[p] >= end) found.note(p);
        });
    if (outside)
        throw input_error(
            "{}: {} index {} at position {} is outside a {} by {} matrix, whose indices count from 0",
            matrix.place.text(), of_columns ? "column" : "row", indices[outside.first], first + outside.first,
            matrix.rows, matrix.columns);
    return indices;
}

std::vector<double> read_values(const Communicator& comm, const Compressed& matrix, GlobalIndex first,
                                GlobalIndex count) {
    if (!matrix.form.one_value) return matrix.values.read<double>(comm, first, count, matrix.threads);
    const std::vector<double> shared = matrix.values.is_complex
                                           ? matrix.values.read<double>(Communicator(), 0, 1)
                                           : std::vector{matrix.values.dataset.single_number()};
    std::vector<double> values(count * shared.size());
    for (std::size_t k = 0; k < values.size(); ++k) values[k] = shared[k % shared.size()];
    return values;
}

// The lines as rows: the matrix if it is CSR, and its transpose if it is CSC.
RowBlock read_lines(const Communicator& comm, const Compressed& matrix) {
    const Partition even = Partition::even(comm, matrix.lines());
    std::vector<GlobalIndex> starts = read_starts(comm, matrix, even);
    RowBlock lines{Partition::by_entries<GlobalIndex>(comm, even, starts), matrix.line_length()};
    if (lines.partition != even) starts = read_starts(comm, matrix, lines.partition);

    const GlobalIndex first = starts.front(), count = starts.back() - first;
    require_fits_one_rank(count, matrix.indices.length, "entries");
    lines.row_start = large_vector<Index>(starts.size(), matrix.threads);
    std::ranges::transform(starts, lines.row_start.begin(),
                           [&](GlobalIndex start) { return static_cast<Index>(start - first); });
    starts = std::vector<GlobalIndex>();

    lines.column = read_indices(comm, matrix, matrix.indices, matrix.layout == Layout::csr, first, count);
    lines.value = read_values(comm, matrix, first, count);
    lines.is_complex = matrix.values.is_complex;
    return lines;
}

void add_entry(Entries& entries, const Compressed& matrix, GlobalIndex line, GlobalIndex index,
               Complex value) {
    const bool by_row = matrix.layout == Layout::csr;
    const GlobalIndex i = by_row ? line : index, j = by_row ? index : line;
    if (matrix.form.symmetry != Symmetry::general && i != j && (i < j) != matrix.form.upper)
        throw input_error(
            "{}: the entry at row {}, column {} (counting from 1) is outside the {} triangle, which "
            "the Binsparse structure names",
            matrix.place.text(), i + 1, j + 1, matrix.form.upper ? "upper" : "lower");
    entries.add_value(i, j, value, matrix.form.symmetry);
}

Entries entries_of_lines(const Communicator& comm, const Compressed& matrix) {
    const RowBlock lines = read_lines(comm, matrix);
    Entries entries{.is_complex = matrix.values.is_complex};
    for (Index k = 0; k < lines.rows(); ++k)
        for (Index p = lines.row_start[k]; p < lines.row_start[k + 1]; ++p)
            add_entry(entries, matrix, lines.partition.first() + k, lines.column[p], lines.at(p));
    return entries;
}

Entries entries_of_coordinates(const Communicator& comm, const Compressed& matrix) {
    const GlobalIndex stored = matrix.indices.length;
    require_fits_one_rank(divide_up<GlobalIndex>(stored, comm.size()), stored, "entries");
    const Partition share = Partition::even(comm, stored);
    const bool by_row = matrix.layout == Layout::csr;
    const auto lines = read_indices(comm, matrix, matrix.starts, !by_row, share.first(), share.count());
    const auto indices = read_indices(comm, matrix, matrix.indices, by_row, share.first(), share.count());
    const auto values = read_values(comm, matrix, share.first(), share.count());
    Entries entries{.is_complex = matrix.values.is_complex};
    for (Index p = 0; p < share.count(); ++p)
        add_entry(entries, matrix, lines[p], indices[p],
                  entries.is_complex ? pair_at(values.data(), p) : values[p]);
    return entries;
}

}  // namespace

bool is_sparse(const Object& object) {
    return H5Iget_type(object.id) == H5I_GROUP &&
           (is_matlab_sparse(object) || is_binsparse(object) || object.has_dataset("indptr") ||
            (object.has_dataset("indices") && object.has_dataset("data")));
}

std::vector<const char*> parts_of(const Object& group) {
    if (is_binsparse(group))
        return {"binsparse", "metadata", "fill_value", "pointers_to_1", "indices_0", "indices_1", "values"};
    if (is_matlab_sparse(group)) return {"jc", "ir", "data"};
    return {"indptr", "indices", "data", "shape", "h5sparse_shape"};
}

RowBlock read_sparse(const Communicator& comm, const Object& group, const ReadOptions& options) {
    Compressed matrix = describe(group, options.layout);
    matrix.threads = std::max(options.threads, 1);
    if (matrix.layout == Layout::csr && !matrix.form.coordinates && matrix.form.symmetry == Symmetry::general)
        return put_in_order(comm, read_lines(comm, matrix), group.place.text(), matrix.threads);
    return assemble(
        comm, matrix.form.coordinates ? entries_of_coordinates(comm, matrix) : entries_of_lines(comm, matrix),
        matrix.rows, matrix.columns, group.place.text(), matrix.threads);
}

}  // namespace krylith::io::hdf5
