#include "io/dumps/npy.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

#include "io/text_line.hpp"

namespace krylith::io {
namespace {

// In the header, which is a Python dict: what follows a key.
std::string_view after_key(std::string_view header, std::string_view key) {
    const std::size_t colon = header.find(':', header.find(key));
    return header.substr(std::min(header.find_first_not_of(": ", colon), header.size()));
}

}  // namespace

NpyArray::NpyArray(std::string bytes, std::string place)
    : bytes_(std::move(bytes)), place_(std::move(place)) {
    constexpr std::size_t length_at = 8;
    if (!bytes_.starts_with("\x93NUMPY") || bytes_.size() < length_at + 4)
        throw input_error("{}: this is not a whole NumPy array", place_);
    const int length_bytes = bytes_[6] == 1 ? 2 : 4;
    const std::size_t length = bits(length_at, length_bytes);
    first_ = length_at + length_bytes + length;
    if (first_ > bytes_.size()) throw input_error("{}: the array is cut short in its header", place_);
    read_header(std::string_view(bytes_).substr(first_ - length, length));
    if (is_numeric() && static_cast<std::size_t>(count_) > (bytes_.size() - first_) / width_)
        throw input_error("{}: the array is cut short of its {} values; copy or save it again", place_,
                          count_);
}

void NpyArray::read_header(std::string_view header) {
    const std::string_view type = after_key(header, "'descr'");
    std::string_view shape = after_key(header, "'shape'");
    if (type.size() < 5 || !shape.starts_with('(') || shape.find(')') == std::string_view::npos)
        throw input_error("{}: the array's header is damaged: {}", place_, quoted_word(header));
    is_fortran_order_ = after_key(header, "'fortran_order'").starts_with("True");
    is_big_endian_ = type[1] == '>';
    kind_ = type[0] == '\'' ? type[2] : 'V';
    std::from_chars(&type[3], type.data() + type.size(), width_);
    const int real_width = kind_ == 'c' ? width_ / 2 : width_;
    if (is_numeric() && (!std::has_single_bit<unsigned>(width_) || real_width > 8 ||
                         real_width < (kind_ == 'f' || kind_ == 'c' ? 4 : 1)))
        throw input_error("{}: values of type {} are not read; save them as float64", place_,
                          quoted_word(type.substr(1, type.find('\'', 1) - 1)));

    shape = shape.substr(0, shape.find(')'));
    for (std::size_t at = 0; (at = shape.find_first_of("0123456789", at)) != std::string_view::npos;) {
        GlobalIndex extent = 0;
        const auto [end, failure] = std::from_chars(&shape[at], shape.data() + shape.size(), extent);
        if (failure != std::errc() || __builtin_mul_overflow(count_, extent, &count_) || shape_.size() > 64)
            throw input_error("{}: the array's shape is too large", place_);
        shape_.push_back(extent);
        at = end - shape.data();
    }
}

std::uint64_t NpyArray::bits(std::size_t offset, int bytes) const {
    std::uint64_t all = 0;
    for (int k = 0; k < bytes; ++k)
        all = all << 8 | static_cast<unsigned char>(bytes_[offset + (is_big_endian_ ? k : bytes - 1 - k)]);
    return all;
}

double NpyArray::part(std::size_t offset, int bytes) const {
    const std::uint64_t all = bits(offset, bytes);
    const int spare = 64 - 8 * bytes;
    if (kind_ == 'i') return static_cast<double>(static_cast<std::int64_t>(all << spare) >> spare);
    if (kind_ == 'u' || kind_ == 'b') return static_cast<double>(all);
    return bytes == 8 ? std::bit_cast<double>(all) : std::bit_cast<float>(static_cast<std::uint32_t>(all));
}

std::size_t NpyArray::offset_of(GlobalIndex k) const {
    if (!is_numeric()) throw input_error("{}: it does not hold numbers", place_);
    if (k < 0 || k >= count_)
        throw input_error("{}: its {} values are too few for the other arrays", place_, count_);
    GlobalIndex stored = is_fortran_order_ ? 0 : k;
    for (std::size_t axis = shape_.size(); is_fortran_order_ && axis-- > 0; k /= shape_[axis])
        stored = stored * shape_[axis] + k % shape_[axis];
    return first_ + stored * width_;
}

Complex NpyArray::number(GlobalIndex k) const {
    const std::size_t offset = offset_of(k);
    const int half = width_ / 2;
    return is_complex() ? Complex(part(offset, half), part(offset + half, half)) : part(offset, width_);
}

GlobalIndex NpyArray::index(GlobalIndex k) const {
    if (kind_ != 'i' && kind_ != 'u') throw input_error("{}: it must hold integers", place_);
    return static_cast<GlobalIndex>(std::clamp(number(k).re, -0x1p53, 0x1p53));
}

std::string NpyArray::text() const {
    std::string characters = bytes_.substr(first_, 256);
    std::erase(characters, '\0');
    return characters;
}

}  // namespace krylith::io
