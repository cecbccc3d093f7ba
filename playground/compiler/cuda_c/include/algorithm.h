// <utility>, <functional>, <algorithm> and <numeric>, for host code.

namespace std {

template <class T> struct initializer_list {
    const T* items;
    size_t length;
    size_t size() const { return length; }
    const T* begin() const { return items; }
    const T* end() const { return items + length; }
};

template <class T> T& move(T& value) { return value; }
template <class T> void swap(T& a, T& b) { T held = a; a = b; b = held; }

template <class A, class B> struct pair {
    A first;
    B second;
    pair() : first(), second() {}
    pair(const A& a, const B& b) : first(a), second(b) {}
    template <class C, class D> pair(const pair<C, D>& other) : first(other.first), second(other.second) {}
    bool operator==(const pair& other) const { return first == other.first && second == other.second; }
    bool operator!=(const pair& other) const { return !(*this == other); }
    bool operator<(const pair& other) const { return first < other.first || (!(other.first < first) && second < other.second); }
    bool operator>(const pair& other) const { return other < *this; }
};
template <class A, class B> pair<A, B> make_pair(A a, B b) { return pair<A, B>(a, b); }

template <class T = void> struct less { template <class A, class B> bool operator()(const A& a, const B& b) const { return a < b; } };
template <class T = void> struct greater { template <class A, class B> bool operator()(const A& a, const B& b) const { return a > b; } };
template <class T = void> struct plus { T operator()(const T& a, const T& b) const { return a + b; } };
template <class T = void> struct minus { T operator()(const T& a, const T& b) const { return a - b; } };
template <class T = void> struct multiplies { T operator()(const T& a, const T& b) const { return a * b; } };
template <> struct plus<void> { template <class A, class B> auto operator()(const A& a, const B& b) const { return a + b; } };
template <> struct minus<void> { template <class A, class B> auto operator()(const A& a, const B& b) const { return a - b; } };
template <> struct multiplies<void> { template <class A, class B> auto operator()(const A& a, const B& b) const { return a * b; } };

template <class C> auto begin(C& all) { return all.begin(); }
template <class C> auto end(C& all) { return all.end(); }
template <class C> size_t size(const C& all) { return all.size(); }
template <class T, size_t N> T* begin(T (&all)[N]) { return all; }
template <class T, size_t N> T* end(T (&all)[N]) { return all + N; }
template <class T, size_t N> size_t size(T (&all)[N]) { return N; }
template <class I> long distance(I first, I last) { return last - first; }
template <class I> I next(I at, long count = 1) { return at + count; }
template <class I> I prev(I at, long count = 1) { return at - count; }

template <class T> struct __Reversed {
    T* after;
    T& operator*() const { return after[-1]; }
    T* operator->() const { return after - 1; }
    T& operator[](long n) const { return after[-1 - n]; }
    __Reversed& operator++() { --after; return *this; }
    __Reversed& operator--() { ++after; return *this; }
    __Reversed operator++(int) { return __Reversed{after--}; }
    __Reversed operator+(long n) const { return __Reversed{after - n}; }
    __Reversed operator-(long n) const { return __Reversed{after + n}; }
    long operator-(const __Reversed& other) const { return other.after - after; }
    bool operator==(const __Reversed& other) const { return after == other.after; }
    bool operator!=(const __Reversed& other) const { return after != other.after; }
};
template <class C> struct back_insert_iterator {
    C* all;
    back_insert_iterator& operator*() { return *this; }
    back_insert_iterator& operator++() { return *this; }
    void operator=(const typename C::value_type& value) { all->push_back(value); }
};
template <class C> back_insert_iterator<C> back_inserter(C& all) { return back_insert_iterator<C>{&all}; }

template <class I, class F> F for_each(I first, I last, F act) { for (; first != last; ++first) act(*first); return act; }
template <class I, class T> void fill(I first, I last, const T& value) { for (; first != last; ++first) *first = value; }
template <class I, class T> I fill_n(I first, long count, const T& value) { for (; count > 0; --count, ++first) *first = value; return first; }
template <class I, class T> void iota(I first, I last, T value) { for (; first != last; ++first, ++value) *first = value; }
template <class I, class F> void generate(I first, I last, F make) { for (; first != last; ++first) *first = make(); }
template <class I, class F> I generate_n(I first, long count, F make) { for (; count > 0; --count, ++first) *first = make(); return first; }
template <class I, class O> O copy(I first, I last, O out) { for (; first != last; ++first, ++out) *out = *first; return out; }
template <class I, class O> O copy_n(I first, long count, O out) { return std::copy(first, first + count, out); }
template <class I, class O, class F> O copy_if(I first, I last, O out, F test) {
    for (; first != last; ++first) if (test(*first)) { *out = *first; ++out; }
    return out;
}
template <class I, class O, class F> O transform(I first, I last, O out, F change) { for (; first != last; ++first, ++out) *out = change(*first); return out; }
template <class I, class J, class O, class F> O transform(I first, I last, J other, O out, F combine) {
    for (; first != last; ++first, ++other, ++out) *out = combine(*first, *other);
    return out;
}
template <class I> void reverse(I first, I last) { for (long a = 0, b = last - first - 1; a < b; a++, b--) std::swap(first[a], first[b]); }
template <class I> I unique(I first, I last) {
    if (first == last) return last;
    I kept = first;
    while (++first != last) if (!(*kept == *first)) *++kept = *first;
    return ++kept;
}
template <class I, class F> I remove_if(I first, I last, F test) {
    I kept = first;
    for (; first != last; ++first) if (!test(*first)) { *kept = *first; ++kept; }
    return kept;
}

template <class I, class T> I find(I first, I last, const T& value) { while (first != last && !(*first == value)) ++first; return first; }
template <class I, class F> I find_if(I first, I last, F test) { while (first != last && !test(*first)) ++first; return first; }
template <class I, class T> long count(I first, I last, const T& value) { long n = 0; for (; first != last; ++first) n += *first == value; return n; }
template <class I, class F> long count_if(I first, I last, F test) { long n = 0; for (; first != last; ++first) if (test(*first)) n++; return n; }
template <class I, class F> bool any_of(I first, I last, F test) { return std::find_if(first, last, test) != last; }
template <class I, class F> bool none_of(I first, I last, F test) { return std::find_if(first, last, test) == last; }
template <class I, class F> bool all_of(I first, I last, F test) { for (; first != last; ++first) if (!test(*first)) return false; return true; }
template <class I, class J> pair<I, J> mismatch(I first, I last, J other) {
    while (first != last && *first == *other) { ++first; ++other; }
    return pair<I, J>(first, other);
}
template <class I, class J> bool equal(I first, I last, J other) { return std::mismatch(first, last, other).first == last; }
template <class I, class J> bool equal(I first, I last, J other, J end) { return last - first == end - other && std::equal(first, last, other); }
template <class I, class J, class F> bool equal(I first, I last, J other, F same) {
    for (; first != last; ++first, ++other) if (!same(*first, *other)) return false;
    return true;
}

template <class I, class F> I min_element(I first, I last, F before) { I best = first; for (; first != last; ++first) if (before(*first, *best)) best = first; return best; }
template <class I, class F> I max_element(I first, I last, F before) { I best = first; for (; first != last; ++first) if (before(*best, *first)) best = first; return best; }
template <class I> I min_element(I first, I last) { return std::min_element(first, last, less<>()); }
template <class I> I max_element(I first, I last) { return std::max_element(first, last, less<>()); }
template <class T> T min(initializer_list<T> all) { return *std::min_element(all.begin(), all.end()); }
template <class T> T clamp(T value, T low, T high) { return value < low ? low : high < value ? high : value; }
template <class T> T max(initializer_list<T> all) { return *std::max_element(all.begin(), all.end()); }

template <class I, class T, class F> I lower_bound(I first, I last, const T& value, F before) {
    long low = 0, high = last - first;
    while (low < high) { long middle = (low + high) / 2; if (before(first[middle], value)) low = middle + 1; else high = middle; }
    return first + low;
}
template <class I, class T, class F> I upper_bound(I first, I last, const T& value, F before) {
    long low = 0, high = last - first;
    while (low < high) { long middle = (low + high) / 2; if (before(value, first[middle])) high = middle; else low = middle + 1; }
    return first + low;
}
template <class I, class T> I lower_bound(I first, I last, const T& value) { return std::lower_bound(first, last, value, less<>()); }
template <class I, class T> I upper_bound(I first, I last, const T& value) { return std::upper_bound(first, last, value, less<>()); }
template <class I, class T> bool binary_search(I first, I last, const T& value) { I at = std::lower_bound(first, last, value); return at != last && !(value < *at); }
template <class I, class F> bool is_sorted(I first, I last, F before) { for (long n = 1; n < last - first; n++) if (before(first[n], first[n - 1])) return false; return true; }
template <class I> bool is_sorted(I first, I last) { return std::is_sorted(first, last, less<>()); }
template <class I, class J, class O, class F> O merge(I a, I a_end, J b, J b_end, O out, F before) {
    for (; a != a_end && b != b_end; ++out) {
        if (before(*b, *a)) { *out = *b; ++b; } else { *out = *a; ++a; }
    }
    return std::copy(b, b_end, std::copy(a, a_end, out));
}
template <class I, class J, class O> O merge(I a, I a_end, J b, J b_end, O out) { return std::merge(a, a_end, b, b_end, out, less<>()); }

template <class I, class T, class F> T accumulate(I first, I last, T total, F combine) { for (; first != last; ++first) total = combine(total, *first); return total; }
template <class I, class T> T accumulate(I first, I last, T total) { for (; first != last; ++first) total = total + *first; return total; }
template <class I, class J, class T> T inner_product(I first, I last, J other, T total) { for (; first != last; ++first, ++other) total = total + *first * *other; return total; }
template <class I, class O, class F> O partial_sum(I first, I last, O out, F combine) {
    if (first == last) return out;
    auto total = *first;
    for (*out = total; ++first != last; *out = total) { total = combine(total, *first); ++out; }
    return ++out;
}
template <class I, class O> O partial_sum(I first, I last, O out) { return std::partial_sum(first, last, out, plus<>()); }
template <class I, class O> O inclusive_scan(I first, I last, O out) { return std::partial_sum(first, last, out); }
template <class I, class O, class T> O exclusive_scan(I first, I last, O out, T total) {
    for (; first != last; ++first, ++out) { T before = total; total = total + *first; *out = before; }
    return out;
}

}
