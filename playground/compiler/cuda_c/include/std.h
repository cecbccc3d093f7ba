// <chrono>, <random>, and the std:: names of the C library, for host code.

unsigned __entropy();

namespace std {

using ::FILE; using ::fprintf; using ::sprintf; using ::snprintf; using ::puts; using ::putchar;
using ::scanf; using ::sscanf; using ::fopen; using ::fclose; using ::fread; using ::fwrite; using ::fflush;
using ::malloc; using ::calloc; using ::realloc; using ::free; using ::exit; using ::abort; using ::getenv;
using ::memmove; using ::memcmp; using ::strlen; using ::strcmp;
using ::strcpy; using ::atoi; using ::atol; using ::atoll; using ::atof; using ::strtol; using ::strtoul;
using ::strtod; using ::rand; using ::srand; using ::qsort; using ::time; using ::clock; using ::time_t; using ::clock_t;
using ::toupper; using ::tolower; using ::isdigit; using ::isalpha; using ::isspace;

template <long N, long D = 1> struct ratio { static constexpr long num = N, den = D; };
typedef ratio<1, 1000000000> nano;
typedef ratio<1, 1000000> micro;
typedef ratio<1, 1000> milli;

namespace chrono {

// A count of `From` periods in `To` periods. One of the two is a whole multiple of the other.
template <class Rep, class To, class From, class Given> Rep __rescaled(Given count) {
    long up = From::num * To::den, down = From::den * To::num;
    auto wide = count + Rep(0);
    return (Rep)(up >= down ? wide * (up / down) : wide / (down / up));
}
template <class Rep, class Period = ratio<1>> struct duration {
    typedef Rep rep;
    typedef Period period;
    Rep ticks;
    duration() : ticks(0) {}
    explicit duration(Rep count) : ticks(count) {}
    template <class R, class P> duration(const duration<R, P>& other) : ticks(__rescaled<Rep, Period, P>(other.ticks)) {}
    static duration zero() { return duration(); }
    Rep count() const { return ticks; }
    duration& operator+=(const duration& other) { ticks += other.ticks; return *this; }
    duration& operator-=(const duration& other) { ticks -= other.ticks; return *this; }
    template <class R, class P> duration<decltype(Rep() + R()), Period> operator+(const duration<R, P>& other) const {
        static_assert(P::num * Period::den >= Period::num * P::den, "put the duration with the finer unit first");
        return duration<decltype(Rep() + R()), Period>(*this) += other;
    }
    template <class R, class P> auto operator-(const duration<R, P>& other) const { return *this + duration<R, P>(-other.ticks); }
    template <class R, class P> double operator/(const duration<R, P>& other) const { return __seconds() / other.__seconds(); }
    duration operator/(Rep divisor) const { return duration(ticks / divisor); }
    double __seconds() const { return (double)ticks * Period::num / Period::den; }
    template <class R, class P> bool operator<(const duration<R, P>& other) const { return __seconds() < other.__seconds(); }
    template <class R, class P> bool operator>(const duration<R, P>& other) const { return __seconds() > other.__seconds(); }
};
typedef duration<long, nano> nanoseconds;
typedef duration<long, micro> microseconds;
typedef duration<long, milli> milliseconds;
typedef duration<long> seconds;
template <class To, class R, class P> To duration_cast(const duration<R, P>& given) { return To(given); }

struct __Instant {
    long ticks;
    nanoseconds time_since_epoch() const { return nanoseconds(ticks); }
    nanoseconds operator-(const __Instant& start) const { return nanoseconds(ticks - start.ticks); }
};
template <class Clock, class Duration = nanoseconds> using time_point = __Instant;
struct system_clock {
    typedef __Instant time_point;
    typedef nanoseconds duration;
    static __Instant now() { return __Instant{__nanoseconds(true)}; }
};
typedef system_clock steady_clock, high_resolution_clock;

}

namespace this_thread {
template <class R, class P> void sleep_for(const chrono::duration<R, P>& pause) { __sleep(pause.__seconds()); }
}

// The engines are the standard's. The distributions draw from them as libstdc++'s do.
struct random_device {
    typedef unsigned result_type;
    static constexpr unsigned long min() { return 0; }
    static constexpr unsigned long max() { return 0xFFFFFFFF; }
    unsigned operator()() { return __entropy(); }
};
struct mt19937 {
    typedef unsigned long result_type;
    unsigned words[624];
    int position;
    explicit mt19937(unsigned long value = 5489) { seed(value); }
    static constexpr unsigned long min() { return 0; }
    static constexpr unsigned long max() { return 0xFFFFFFFF; }
    void seed(unsigned long value = 5489) {
        unsigned word = (unsigned)value;
        for (int n = 0; n < 624; n++) { words[n] = word; word = 1812433253u * (word ^ word >> 30) + n + 1; }
        position = 0;
    }
    unsigned long operator()() {
        int n = position, following = n == 623 ? 0 : n + 1;
        unsigned joined = (words[n] & 0x80000000u) | (words[following] & 0x7FFFFFFFu);
        unsigned word = words[n < 227 ? n + 397 : n - 227] ^ joined >> 1 ^ (joined & 1) * 0x9908B0DFu;
        words[n] = word;
        position = following;
        word ^= word >> 11;
        word ^= word << 7 & 0x9D2C5680u;
        word ^= word << 15 & 0xEFC60000u;
        return word ^ word >> 18;
    }
    void discard(unsigned long count) { while (count--) (*this)(); }
};
template <unsigned long factor> struct __Lehmer {
    typedef unsigned long result_type;
    unsigned long state;
    explicit __Lehmer(unsigned long value = 1) { seed(value); }
    static constexpr unsigned long min() { return 1; }
    static constexpr unsigned long max() { return 2147483646; }
    void seed(unsigned long value = 1) { state = value % 2147483647 ? value % 2147483647 : 1; }
    unsigned long operator()() { return state = state * factor % 2147483647; }
};
typedef __Lehmer<16807> minstd_rand0, default_random_engine;
typedef __Lehmer<48271> minstd_rand;

template <class T, class G> T __unit(G& engine) {
    T range = (T)(G::max() - G::min() + 1), sum = (T)(engine() - G::min()), scale = range;
    if (sizeof(T) == 8) { sum += (T)(engine() - G::min()) * range; scale *= range; }
    T fraction = sum / scale;
    return fraction < 1 ? fraction : sizeof(T) == 8 ? (T)0.99999999999999989 : (T)0.99999994f;
}
template <class G> unsigned long __up_to(G& engine, unsigned long most) {
    unsigned long range = G::max() - G::min(), count = most + 1, drawn;
    if (range == most) return engine() - G::min();
    if (range < most) {
        unsigned long high;
        do { high = (range + 1) * std::__up_to(engine, most / (range + 1)); drawn = high + (engine() - G::min()); } while (drawn > most || drawn < high);
        return drawn;
    }
    if (range == 0xFFFFFFFF) {  // Lemire's method
        do drawn = engine() * count; while ((drawn & range) < count && (drawn & range) < (range + 1) % count);
        return drawn >> 32;
    }
    do drawn = engine() - G::min(); while (drawn >= range / count * count);
    return drawn / (range / count);
}
template <class T = int> struct uniform_int_distribution {
    T low, high;
    explicit uniform_int_distribution(T a = 0, T b = numeric_limits<T>::max()) : low(a), high(b) {}
    template <class G> T operator()(G& engine) const { return (T)(std::__up_to(engine, (unsigned long)high - (unsigned long)low) + low); }
};
template <class T = double> struct uniform_real_distribution {
    T low, high;
    explicit uniform_real_distribution(T a = 0, T b = 1) : low(a), high(b) {}
    template <class G> T operator()(G& engine) const { return std::__unit<T>(engine) * (high - low) + low; }
};
struct bernoulli_distribution {
    double chance;
    explicit bernoulli_distribution(double p = 0.5) : chance(p) {}
    template <class G> bool operator()(G& engine) const { return std::__unit<double>(engine) < chance; }
};
template <class T = double> struct normal_distribution {
    T centre, spread, saved = 0;
    bool has_saved = false;
    explicit normal_distribution(T mean = 0, T deviation = 1) : centre(mean), spread(deviation) {}
    template <class G> T operator()(G& engine) {  // the polar method, which makes two at once
        has_saved = !has_saved;
        if (!has_saved) return saved * spread + centre;
        T x, y, square;
        do {
            x = (T)(2 * std::__unit<T>(engine) - 1.0);
            y = (T)(2 * std::__unit<T>(engine) - 1.0);
            square = x * x + y * y;
        } while (square > 1 || square == 0);
        T factor = sqrt(-2 * log(square) / square);
        saved = x * factor;
        return y * factor * spread + centre;
    }
};
template <class I, class G> void shuffle(I first, I last, G&& engine) {
    unsigned long count = last - first, n = 1;
    bool in_pairs = count && (engine.max() - engine.min()) / count >= count;  // one draw serves two
    while (n < count) {
        if (in_pairs && (count - n) % 2 == 0) {
            unsigned long drawn = std::__up_to(engine, (n + 1) * (n + 2) - 1);
            std::swap(first[n], first[drawn / (n + 2)]);
            std::swap(first[n + 1], first[drawn % (n + 2)]);
            n += 2;
        } else {
            std::swap(first[n], first[std::__up_to(engine, n)]);
            n++;
        }
    }
}

}
