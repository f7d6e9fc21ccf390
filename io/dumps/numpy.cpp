// A .npz is a zip archive of arrays. scipy.sparse.save_npz keeps one matrix in it.
#include <map>
#include <new>

#include <archive.h>
#include <archive_entry.h>

#include "io/dumps/dumps.hpp"
#include "io/dumps/npy.hpp"
#include "io/dumps/variable.hpp"
#include "io/text_line.hpp"

namespace krylith::io {
namespace {

using NpyArrays = std::map<std::string, NpyArray, std::less<>>;

// It grows with what arrives, since a stated length may be false.
template <class Read>
std::string read_to_end(const Read& read) {
    constexpr std::size_t piece = 1 << 16;
    std::string bytes;
    for (std::size_t done = 0, count = 1; count > 0; bytes.resize(done += count)) {
        bytes.resize(done + piece);
        count = read(&bytes[done], piece);
    }
    return bytes;
}

NpyArrays unzipped(const Input& input) {
    const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
    if (!reader) throw std::bad_alloc();
    const auto check = [&](la_ssize_t status) {
        const char* cause = archive_error_string(reader.get());
        if (status < 0)
            throw input_error("{}: the zip archive is damaged or cut short ({}); copy or save it again",
                              input.name, cause != nullptr ? cause : "unexpected end");
        return status;
    };
    archive_read_support_format_zip_seekable(reader.get());
    check(archive_read_open_filename(reader.get(), input.path.c_str(), 1 << 16));
    NpyArrays arrays;
    for (archive_entry* entry = nullptr;
         check(archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
        std::string name = archive_entry_pathname(entry) != nullptr ? archive_entry_pathname(entry) : "";
        if (!name.ends_with(".npy")) continue;
        name.resize(name.size() - 4);
        arrays.emplace(name, NpyArray(read_to_end([&](char* into, std::size_t bytes) {
                                          return check(archive_read_data(reader.get(), into, bytes));
                                      }),
                                      input.name + ":/" + name));
    }
    if (arrays.empty())
        throw input_error(
            "{}: this zip archive holds no NumPy array; unpack it, or save a spreadsheet as CSV", input.name);
    return arrays;
}

class ScipyMatrix {
public:
    ScipyMatrix(const NpyArrays& arrays, const std::string& place)
        : arrays_(arrays), place_(place), data_(array("data")) {
        if (array("shape").count() != 2)
            throw input_error("{}: a matrix has 2 dimensions, not {}", place, array("shape").count());
        variable = {"/A", true, data_.is_complex(), array("shape").index(0), array("shape").index(1)};
        if (variable.rows < 0 || variable.columns < 0) throw input_error("{}: the shape is negative", place);
    }

    void add_to(Entries& entries) const {
        const std::string format = array("format").text();
        if (format == "csr" || format == "csc" || format == "bsr") return add_compressed(entries, format);
        if (format == "coo") return add_triplets(entries);
        if (format == "dia") return add_diagonals(entries);
        throw input_error("{}: the format {} is none of csr, csc, coo, bsr and dia", place_,
                          quoted_word(format));
    }

    Variable variable;

private:
    const NpyArray& array(std::string_view name) const {
        const auto found = arrays_.find(name);
        if (found == arrays_.end())
            throw input_error("{}: there is no array '{}'; save the matrix with scipy.sparse.save_npz",
                              place_, name);
        return found->second;
    }
    void require(bool holds, const char* what) const {
        if (!holds) throw input_error("{}: the arrays do not fit each other: {}", place_, what);
    }

    void add_compressed(Entries& entries, std::string_view format) const {
        const NpyArray &start = array("indptr"), &index = array("indices");
        require(data_.shape().size() == (format == "bsr" ? 3 : 1) && data_.shape()[0] == index.count(),
                "data and indices");
        const GlobalIndex height = format == "bsr" ? data_.shape()[1] : 1,
                          width = format == "bsr" ? data_.shape()[2] : 1;
        require(
            height > 0 && start.count() - 1 == (format == "csc" ? variable.columns : variable.rows / height),
            "indptr and shape");
        require_offsets(start.place(), start.count(), index.count(),
                        [&](GlobalIndex k) { return start.index(k); });
        for (GlobalIndex line = 0, k = 0; line + 1 < start.count(); ++line)
            for (GlobalIndex p = start.index(line), end = start.index(line + 1); p < end; ++p)
                for (GlobalIndex inside = 0; inside < height * width; ++inside) {
                    const GlobalIndex across =
                        std::clamp<GlobalIndex>(index.index(p), -largest_dimension, largest_dimension);
                    const GlobalIndex i = line * height + inside / width, j = across * width + inside % width;
                    add_within(entries, variable, place_, format == "csc" ? j : i, format == "csc" ? i : j,
                               data_.number(k++));
                }
    }

    void add_triplets(Entries& entries) const {
        const bool has_coords = arrays_.contains("coords");
        const NpyArray &row = array(has_coords ? "coords" : "row"),
                       &column = array(has_coords ? "coords" : "col");
        const GlobalIndex count = data_.count(), skipped = has_coords ? count : 0;
        require(row.count() == skipped + count && column.count() == skipped + count, "data, row and col");
        for (GlobalIndex k = 0; k < count; ++k)
            add_within(entries, variable, place_, row.index(k), column.index(skipped + k), data_.number(k));
    }

    // Zeros are only padding here.
    void add_diagonals(Entries& entries) const {
        const NpyArray& offsets = array("offsets");
        require(data_.shape().size() == 2 && data_.shape()[0] == offsets.count(), "data and offsets");
        const GlobalIndex length = data_.shape()[1];
        for (GlobalIndex d = 0; d < offsets.count(); ++d)
            for (GlobalIndex j = 0, i = -offsets.index(d); j < std::min(length, variable.columns); ++i, ++j)
                if (const Complex value = data_.number(d * length + j);
                    i >= 0 && i < variable.rows && value != 0)
                    entries.add_value(i, j, value);
    }

    const NpyArrays& arrays_;
    const std::string& place_;
    const NpyArray& data_;
};

}  // namespace

bool is_numpy(const Input& input) {
    return input.start.starts_with("PK\x03\x04") || input.start.starts_with("\x93NUMPY");
}

std::vector<Variable> numpy_variables(const Input& input) {
    const auto arrays = std::make_shared<NpyArrays>();
    if (input.start.starts_with("PK")) {
        *arrays = unzipped(input);
    } else {
        InputStream stream(input);
        arrays->emplace(
            "array",
            NpyArray(read_to_end([&](char* into, std::size_t bytes) { return stream.read(into, bytes); }),
                     input.name));
    }
    std::vector<Variable> variables;
    const bool is_scipys = arrays->contains("indptr") || arrays->contains("format");
    if (is_scipys) {
        variables.push_back(ScipyMatrix(*arrays, input.name).variable);
        variables.back().add_entries = [arrays, name = input.name](Entries& entries) {
            ScipyMatrix(*arrays, name).add_to(entries);
        };
    }
    constexpr std::array scipys{"data",   "indices", "indptr", "row",      "col",
                                "coords", "offsets", "shape",  "_is_array"};
    for (const auto& [name, array] : *arrays) {
        if (array.is_pickled_sparse() && input.object.empty())
            throw input_error(
                "{}: {} is a pickled sparse matrix, which is not read; use scipy.sparse.save_npz", input.name,
                quoted_word(name));
        const std::vector<GlobalIndex>& shape = array.shape();
        if (!array.is_numeric() || shape.empty() || shape.size() > 2 || array.count() == 0 ||
            (is_scipys && std::ranges::count(scipys, name) > 0))
            continue;
        const GlobalIndex columns = shape.size() == 2 ? shape[1] : 1;
        variables.push_back({'/' + name, false, array.is_complex(), shape[0], columns,
                             [arrays, &dense = array, columns](Entries& entries) {
                                 for (GlobalIndex k = 0; k < dense.count(); ++k)
                                     entries.add_value(k / columns, k % columns, dense.number(k));
                             }});
    }
    return variables;
}

}  // namespace krylith::io
