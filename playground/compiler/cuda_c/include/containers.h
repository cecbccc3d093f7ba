// <vector>, <array>, <string> and <stdexcept>, for host code. An iterator is a pointer.

void* __container_allocate(size_t size);
void __container_free(void* pointer);
void __bad_index(const char* container, long index, size_t size, size_t room = 0);
void __uncaught(const char* what);

namespace std {

template <class T> struct vector {
    typedef T value_type;
    typedef T* iterator;
    typedef const T* const_iterator;
    typedef size_t size_type;
    T* items = nullptr;
    size_t length = 0, room = 0;

    vector() {}
    explicit vector(size_t count) { resize(count); }
    vector(size_t count, T value) { resize(count, value); }
    template <class U> vector(U* first, U* last) { insert(items, first, last); }
    vector(initializer_list<T> all) { insert(items, all.begin(), all.end()); }
    vector(const vector& other) { insert(items, other.begin(), other.end()); }
    ~vector() { clear(); __container_free(items); }
    // A parameter by value takes a temporary over and destroys it, which nothing else would.
    vector& operator=(vector other) { swap(other); return *this; }
    void swap(vector& other) { std::swap(items, other.items); std::swap(length, other.length); std::swap(room, other.room); }

    size_t size() const { return length; }
    size_t capacity() const { return room; }
    bool empty() const { return length == 0; }
    T* data() const { return items; }
    T* begin() const { return items; }
    T* end() const { return items + length; }
    const T* cbegin() const { return items; }
    const T* cend() const { return items + length; }
    __Reversed<T> rbegin() const { return __Reversed<T>{end()}; }
    __Reversed<T> rend() const { return __Reversed<T>{items}; }
    T& operator[](size_t n) const { if (n >= length) __bad_index("vector", n, length, room); return items[n]; }
    T& at(size_t n) const { if (n >= length) __bad_index("vector", n, length); return items[n]; }
    T& front() const { return at(0); }
    T& back() const { return at(length - 1); }
    bool operator==(const vector& other) const { return length == other.length && std::equal(begin(), end(), other.begin()); }
    bool operator!=(const vector& other) const { return !(*this == other); }

    // Elements are moved as bytes, as every value is here.
    void reserve(size_t count) {
        if (count <= room) return;
        T* larger = (T*)__container_allocate(count * sizeof(T));
        if (items) { memcpy(larger, items, length * sizeof(T)); __container_free(items); }
        items = larger;
        room = count;
    }
    void __grow(size_t count) { if (count > room) reserve(count > 2 * length ? count : 2 * length); }
    void __cut(size_t count) { for (size_t n = count, old = length; n < old; n++) items[n].~T(); if (count < length) length = count; }
    void clear() { __cut(0); }
    void shrink_to_fit() {}
    void resize(size_t count) { __cut(count); __grow(count); for (size_t n = length; n < count; n++) new (items + n) T(); length = count; }
    void resize(size_t count, T value) { __cut(count); __grow(count); for (size_t n = length; n < count; n++) new (items + n) T(value); length = count; }
    void assign(size_t count, T value) { clear(); resize(count, value); }
    template <class U> void assign(U* first, U* last) { vector copied(first, last); swap(copied); }
    void push_back(T value) { __grow(length + 1); new (items + length) T(value); length++; }
    void pop_back() { back().~T(); length--; }
    void emplace_back() { resize(length + 1); }
    template <class A> void emplace_back(A a) { push_back(T(a)); }
    template <class A, class B> void emplace_back(A a, B b) { push_back(T(a, b)); }
    template <class A, class B, class C> void emplace_back(A a, B b, C c) { push_back(T(a, b, c)); }
    T* __open(const T* at, size_t count) {
        size_t position = at - items;
        if (position > length) __bad_index("vector", position, length);
        __grow(length + count);
        if (position < length) memmove(items + position + count, items + position, (length - position) * sizeof(T));
        length += count;
        return items + position;
    }
    T* insert(const T* at, T value) { return new (__open(at, 1)) T(value); }
    T* insert(const T* at, size_t count, T value) { vector copies(count, value); return insert(at, copies.begin(), copies.end()); }
    template <class U> T* insert(const T* at, U* first, U* last) {
        T* gap = __open(at, last - first);
        for (long n = 0; n < last - first; n++) new (gap + n) T(first[n]);
        return gap;
    }
    T* erase(T* first, T* last) { __cut(std::copy(last, end(), first) - items); return first; }
    T* erase(T* at) { return erase(at, at + 1); }
};

template <class T> void swap(vector<T>& a, vector<T>& b) { a.swap(b); }

template <class T, size_t N> struct array {
    typedef T value_type;
    T items[N];
    constexpr size_t size() const { return N; }
    bool empty() const { return N == 0; }
    T* data() const { return (T*)items; }
    T* begin() const { return data(); }
    T* end() const { return data() + N; }
    T& operator[](size_t n) const { return data()[n]; }
    T& at(size_t n) const { if (n >= N) __bad_index("array", n, N); return data()[n]; }
    T& front() const { return data()[0]; }
    T& back() const { return data()[N - 1]; }
    void fill(const T& value) { std::fill(begin(), end(), value); }
    bool operator==(const array& other) const { return std::equal(begin(), end(), other.begin()); }
    bool operator!=(const array& other) const { return !(*this == other); }
};

// A merge sort, which no input makes slow.
template <class I, class T, class F> void __sort(I all, long count, T* spare, F& before) {
    if (count < 2) return;
    long half = count / 2, a = 0, b = half, out = 0;
    std::__sort(all, half, spare, before);
    std::__sort(all + half, count - half, spare, before);
    for (long n = 0; n < half; n++) spare[n] = all[n];
    while (a < half) {
        if (b < count && before(all[b], spare[a])) all[out++] = all[b++]; else all[out++] = spare[a++];
    }
}
template <class I, class T, class F> void __sort_like(I all, long count, const T& sample, F& before) {
    vector<T> spare(count / 2, sample);
    std::__sort(all, count, spare.data(), before);
}
template <class I, class F> void stable_sort(I first, I last, F before) { if (first != last) std::__sort_like(first, last - first, *first, before); }
template <class I, class F> void sort(I first, I last, F before) { std::stable_sort(first, last, before); }
template <class I> void stable_sort(I first, I last) { std::stable_sort(first, last, less<>()); }
template <class I> void sort(I first, I last) { std::stable_sort(first, last, less<>()); }
template <class I> void nth_element(I first, I middle, I last) { std::sort(first, last); }

struct string {
    typedef char value_type;
    typedef size_t size_type;
    static constexpr size_t npos = ~0UL;
    vector<char> bytes;  // empty, or ending with a zero

    string() {}
    string(const char* text) { append(text, strlen(text)); }
    string(const char* text, size_t count) { append(text, count); }
    string(const char* first, const char* last) { append(first, last - first); }
    string(size_t count, char c) { resize(count, c); }
    string(const string& other) : bytes(other.bytes) {}
    string& operator=(string other) { bytes.swap(other.bytes); return *this; }

    size_t size() const { return bytes.length ? bytes.length - 1 : 0; }
    size_t length() const { return size(); }
    bool empty() const { return size() == 0; }
    char* data() const { return bytes.length ? bytes.items : (char*)""; }
    const char* c_str() const { return data(); }
    char* begin() const { return data(); }
    char* end() const { return data() + size(); }
    char& operator[](size_t n) const { if (n > size()) __bad_index("string", n, size()); return data()[n]; }
    char& at(size_t n) const { if (n >= size()) __bad_index("string", n, size()); return data()[n]; }
    char& front() const { return at(0); }
    char& back() const { return at(size() - 1); }

    void clear() { bytes.clear(); }
    void reserve(size_t count) { bytes.reserve(count + 1); }
    void resize(size_t count, char c = 0) { bytes.resize(size()); bytes.resize(count, c); bytes.push_back(0); }
    string& append(const char* text, size_t count) {
        size_t old = size();
        bool is_own = text == data();
        resize(old + count);
        memcpy(data() + old, is_own ? data() : text, count);
        return *this;
    }
    string& append(const string& other) { return append(other.data(), other.size()); }
    void push_back(char c) { resize(size() + 1, c); }
    void pop_back() { back(); resize(size() - 1); }
    string& operator+=(string other) { return append(other); }
    string& operator+=(const char* text) { return append(text, strlen(text)); }
    string& operator+=(char c) { push_back(c); return *this; }

    string substr(size_t first = 0, size_t count = npos) const { return string(&(*this)[first], count < size() - first ? count : size() - first); }
    size_t find(const string& part, size_t first = 0) const {
        for (; first + part.size() <= size(); first++) if (std::equal(part.begin(), part.end(), data() + first)) return first;
        return npos;
    }
    size_t find(char c, size_t first = 0) const { for (; first < size(); first++) if (data()[first] == c) return first; return npos; }
    int compare(const string& other) const {
        int order = memcmp(data(), other.data(), size() < other.size() ? size() : other.size());
        return order ? order : (int)(size() - other.size());
    }
    bool operator==(const string& other) const { return compare(other) == 0; }
    bool operator!=(const string& other) const { return compare(other) != 0; }
    bool operator==(const char* text) const { return strcmp(data(), text) == 0; }
    bool operator!=(const char* text) const { return strcmp(data(), text) != 0; }
    bool operator<(const string& other) const { return compare(other) < 0; }
    bool operator>(const string& other) const { return compare(other) > 0; }
};
inline string operator+(string a, string b) { return a += b; }
inline string operator+(string a, const char* b) { return a += b; }
inline string operator+(string a, char b) { return a += b; }
inline string operator+(const char* a, string b) { string all(a); return all += b; }

template <class T> string __formatted(const char* format, T value) { char text[400]; snprintf(text, 400, format, value); return string(text); }
inline string to_string(int value) { return __formatted("%d", value); }
inline string to_string(unsigned value) { return __formatted("%u", value); }
inline string to_string(long value) { return __formatted("%ld", value); }
inline string to_string(unsigned long value) { return __formatted("%lu", value); }
inline string to_string(double value) { return __formatted("%f", value); }
inline const char* __numeral(const string& text) {
    char* end;
    strtod(text.c_str(), &end);
    if (end == text.c_str()) __uncaught("this text does not start with a number");
    return text.c_str();
}
inline int stoi(const string& text) { return atoi(__numeral(text)); }
inline long stol(const string& text) { return atol(__numeral(text)); }
inline long stoll(const string& text) { return stol(text); }
inline unsigned long stoul(const string& text) { return strtoul(__numeral(text), 0, 10); }
inline unsigned long stoull(const string& text) { return stoul(text); }
inline double stod(const string& text) { return atof(__numeral(text)); }
inline float stof(const string& text) { return (float)stod(text); }

// Nothing catches an exception, so one type serves for all.
struct exception {
    string words;
    exception(const string& text = "std::exception") : words(text) {}
    const char* what() const { return words.c_str(); }
};
typedef exception runtime_error, logic_error, invalid_argument, out_of_range, length_error, bad_alloc;

}

inline void __throw(const std::exception& error) { __uncaught(error.what()); }
inline void __throw(const char* text) { __uncaught(text); }
inline void __throw(long code) { __uncaught(std::to_string(code).c_str()); }
