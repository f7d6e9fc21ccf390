#include "io/hdf5/binsparse.hpp"

#include <nlohmann/json.hpp>

#include "solver/errors.hpp"

namespace krylith::io {
namespace {

using Json = nlohmann::json;

// Null if it is absent. Nothing is copied or printed whole, which would recurse as deep as the text nests.
const Json& member(const Json& object, const char* key) {
    static const Json absent;
    return object.contains(key) ? object[key] : absent;
}

std::string shown(const Json& value) {
    if (value.is_null()) return "missing";
    if (value.is_structured()) return std::string("an ") + value.type_name();
    return value.dump(-1, ' ', true).substr(0, 40);
}

bool is_size(const Json& value) { return value.is_number_unsigned() && value.get<double>() < 0x1p53; }

}  // namespace

Binsparse parse_binsparse(const std::string& text, const std::string& place) {
    const Json whole = Json::parse(text, nullptr, false);
    if (!whole.is_object())
        throw input_error("{}: the Binsparse description is not a JSON object; write the file again", place);
    const Json& keys = whole.contains("binsparse") ? whole["binsparse"] : whole;  // Drafts do not nest them.
    const auto refuse = [&](const char* key, const char* way_out) {
        return input_error("{}: the Binsparse {} is {}; {}", place, key, shown(member(keys, key)), way_out);
    };
    Binsparse matrix;

    if (const Json& version = member(keys, "version");
        version.is_string() ? !version.get<std::string>().starts_with("0.")
                            : version.is_number() && version.get<double>() >= 1)
        throw refuse("version", "Krylith reads versions before 1");

    const Json& format = member(keys, "format");
    matrix.coordinates = format == "COO" || format == "COOR" || format == "COOC";
    if (format == "CSC" || format == "COOC") matrix.layout = Layout::csc;
    if (!matrix.coordinates && format != "CSR" && format != "CSC")
        throw refuse("format", "save the matrix as CSR, CSC or COO");
    for (const char* key : {"swizzle", "transpose"})
        if (keys.contains(key)) throw refuse(key, "save the matrix as plain CSR, CSC or COO");

    const Json& shape = member(keys, "shape");
    if (!shape.is_array() || shape.size() != 2 || !is_size(shape[0]) || !is_size(shape[1]))
        throw input_error("{}: the Binsparse shape must be 2 whole numbers from 0 to 2^53", place);
    matrix.rows = shape[0].get<GlobalIndex>();
    matrix.columns = shape[1].get<GlobalIndex>();
    for (const char* key : {"nnz", "number_of_stored_values"}) {
        if (!keys.contains(key)) continue;
        if (!is_size(keys[key])) throw refuse(key, "it must be a whole number from 0 to 2^53");
        matrix.entries = keys[key].get<GlobalIndex>();
    }

    for (const char* key : {"values", "values_type"}) {
        const Json& type = member(member(keys, "data_types"), key);
        if (!type.is_string()) continue;
        matrix.is_complex = type.get<std::string>().find("complex") != std::string::npos;
        matrix.one_value = type.get<std::string>().starts_with("iso[");
    }

    const Json& fill = member(keys, "fill");
    if (!fill.is_null() && !fill.is_boolean()) throw refuse("fill", "it must be true or false");
    matrix.has_fill_value = fill.is_boolean() && fill.get<bool>();

    const Json& structure = member(keys, "structure");
    if (structure.is_null() || structure == "general") return matrix;
    matrix.upper = structure == "symmetric_upper" || structure == "skew_symmetric_upper" ||
                   structure == "hermitian_upper";
    if (!matrix.upper && structure != "symmetric_lower" && structure != "skew_symmetric_lower" &&
        structure != "hermitian_lower")
        throw refuse("structure", "save the matrix in full");
    if (matrix.rows != matrix.columns) throw refuse("structure", "that needs a square shape");
    const auto name = structure.get<std::string>();
    matrix.symmetry = name.starts_with("skew")        ? Symmetry::skew
                      : name.starts_with("hermitian") ? Symmetry::hermitian
                                                      : Symmetry::symmetric;
    return matrix;
}

}  // namespace krylith::io
