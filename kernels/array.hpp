#pragma once

#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "kernels/device.hpp"

namespace krylith {

// Owns uninitialised values on a device. It converts to std::span, which is what kernels take.
template <class T>
class Array {
    static_assert(std::is_trivially_copyable_v<T>);

public:
    Array() = default;
    Array(const Device& device, std::size_t size, Memory memory = Memory::pooled) : size_(size) {
        if (size > 0) data_ = device.allocate(size * sizeof(T), memory);
    }
    Array(Array&& other) noexcept : data_(std::move(other.data_)), size_(std::exchange(other.size_, 0)) {}
    Array& operator=(Array&& other) noexcept {
        data_ = std::move(other.data_);
        size_ = std::exchange(other.size_, 0);
        return *this;
    }

    // Another owner of the same values, for those that neither will change.
    Array shared() const {
        Array same;
        same.data_ = data_;
        same.size_ = size_;
        return same;
    }

    // Keeps the first values, and all the memory.
    void shorten(std::size_t size) { size_ = size; }

    T* data() { return static_cast<T*>(data_.get()); }
    const T* data() const { return static_cast<const T*>(data_.get()); }
    std::size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }

    // Only the host's own and pinned arrays may be read through these.
    T* begin() { return data(); }
    T* end() { return data() + size_; }
    const T* begin() const { return data(); }
    const T* end() const { return data() + size_; }

private:
    std::shared_ptr<void> data_;
    std::size_t size_ = 0;
};

template <class Range>
using ValueOf = std::remove_cvref_t<decltype(*std::declval<Range>().data())>;

// Queues a copy between any two arrays, spans or vectors; `to` is at least as long as `from`.
template <class From, class To>
void copy(const Device& device, const From& from, To&& to) {
    static_assert(std::is_same_v<ValueOf<From>, ValueOf<To>>);
    device.copy(to.data(), from.data(), from.size() * sizeof(ValueOf<From>));
}

template <class To>
void set_zero(const Device& device, To&& to) {
    device.set_bytes(to.data(), 0, to.size() * sizeof(ValueOf<To>));
}

template <class T>
Array<T> zeros(const Device& device, std::size_t size) {
    Array<T> array(device, size);
    set_zero(device, array);
    return array;
}

template <class From>
Array<ValueOf<From>> to_device(const Device& device, const From& from) {
    Array<ValueOf<From>> array(device, from.size());
    copy(device, from, array);
    return array;
}

template <class From>
std::vector<ValueOf<From>> to_host(const Device& device, const From& from) {
    std::vector<ValueOf<From>> host(from.size());
    copy(device, from, host);
    device.wait();
    return host;
}

template <class T>
T value_at(const Device& device, const T* pointer) {
    T value{};
    device.copy(&value, pointer, sizeof(T));
    device.wait();
    return value;
}

}  // namespace krylith
