// What every file of CUDA C can use without an #include.
// `__intrinsic("name")` marks what the compiler supplies: an op of the IR, or a case of
// intrinsics.py. Faults inside these functions are shown on the line that calls them.

typedef unsigned long size_t, uintptr_t, uint64_t, ulong;
typedef long ptrdiff_t, intptr_t, ssize_t, int64_t;
typedef unsigned int uint, uint32_t;
typedef unsigned short ushort, uint16_t;
typedef unsigned char uint8_t;
typedef int int32_t;
typedef short int16_t;
typedef signed char int8_t;
typedef __half half;
typedef __nv_bfloat16 nv_bfloat16;

#define NULL nullptr
#define CHAR_BIT 8
#define SCHAR_MIN (-128)
#define SCHAR_MAX 127
#define UCHAR_MAX 255
#define SHRT_MIN (-32768)
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295u
#define LLONG_MAX 9223372036854775807ll
#define LLONG_MIN (-LLONG_MAX - 1)
#define ULLONG_MAX 18446744073709551615ull
#define LONG_MAX LLONG_MAX
#define LONG_MIN LLONG_MIN
#define ULONG_MAX ULLONG_MAX
#define SIZE_MAX ULLONG_MAX
#define INT8_MIN SCHAR_MIN
#define INT8_MAX SCHAR_MAX
#define UINT8_MAX UCHAR_MAX
#define INT16_MIN SHRT_MIN
#define INT16_MAX SHRT_MAX
#define UINT16_MAX USHRT_MAX
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
#define INT64_MIN LLONG_MIN
#define INT64_MAX LLONG_MAX
#define UINT64_MAX ULLONG_MAX
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#define HUGE_VALF INFINITY
#define HUGE_VAL ((double)INFINITY)
#define CUDART_INF_F INFINITY
#define CUDART_INF HUGE_VAL
#define CUDART_NAN_F NAN
#define M_PI 3.14159265358979323846
#define M_PI_2 (M_PI / 2)
#define M_PI_4 (M_PI / 4)
#define M_1_PI 0.31830988618379067154
#define M_2_PI (2 * M_1_PI)
#define M_2_SQRTPI 1.12837916709551257390
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 (M_SQRT2 / 2)
#define CUDART_PI M_PI
#define CUDART_PI_F ((float)M_PI)

int printf(const char* format, ...) __intrinsic("printf");
void* memcpy(void* to, const void* from, size_t size);
void* memset(void* to, int byte, size_t size);
#define offsetof(type, member) ((size_t)&((type*)0)->member)
#define __builtin_expect(value, likely) ((long)(value))
void __assert(bool holds, const char* text) __intrinsic("assert");
#define assert(...) __assert((bool)(__VA_ARGS__), #__VA_ARGS__)
inline void __trap() { __assert(false, "__trap() was called"); }

// Vectors

#define __VECTORS(T, name, align2, align4)                                     \
  struct name##1 { T x; };                                                     \
  struct __align__(align2) name##2 { T x, y; };                                \
  struct name##3 { T x, y, z; };                                               \
  struct __align__(align4) name##4 { T x, y, z, w; };                          \
  name##1 make_##name##1(T x) { return {x}; }                                  \
  name##2 make_##name##2(T x, T y) { return {x, y}; }                          \
  name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                  \
  name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
__VECTORS(signed char, char, 2, 4)
__VECTORS(unsigned char, uchar, 2, 4)
__VECTORS(short, short, 4, 8)
__VECTORS(unsigned short, ushort, 4, 8)
__VECTORS(int, int, 8, 16)
__VECTORS(unsigned, uint, 8, 16)
__VECTORS(long, longlong, 16, 16)
__VECTORS(unsigned long, ulonglong, 16, 16)
__VECTORS(float, float, 8, 16)
__VECTORS(double, double, 16, 16)
#undef __VECTORS

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  operator uint3() const { return {x, y, z}; }
};

extern __device__ const uint3 threadIdx __intrinsic("thread_idx");
extern __device__ const uint3 blockIdx __intrinsic("block_idx");
extern __device__ const dim3 blockDim __intrinsic("block_dim");
extern __device__ const dim3 gridDim __intrinsic("grid_dim");
extern __device__ const unsigned __lane __intrinsic("lane");
const int warpSize = 32;

// Bits

int __float_as_int(float x) __intrinsic("bitcast");
unsigned __float_as_uint(float x) __intrinsic("bitcast");
float __int_as_float(int x) __intrinsic("bitcast");
float __uint_as_float(unsigned x) __intrinsic("bitcast");
long __double_as_longlong(double x) __intrinsic("bitcast");
double __longlong_as_double(long x) __intrinsic("bitcast");
template <class To, class From> To __saturate(From x) __intrinsic("saturate");
template <class T> int __bit_length(T x) __intrinsic("bit_length");
int __popc(unsigned x) __intrinsic("bit_count");
int __popcll(unsigned long x) __intrinsic("bit_count");
int __clz(unsigned x) { return 32 - __bit_length(x); }
int __clzll(unsigned long x) { return 64 - __bit_length(x); }
int __ffs(unsigned x) { return __bit_length(x & -x); }
int __ffsll(unsigned long x) { return __bit_length(x & -x); }
unsigned __brev(unsigned x) {
  x = (x >> 1 & 0x55555555) | (x & 0x55555555) << 1;
  x = (x >> 2 & 0x33333333) | (x & 0x33333333) << 2;
  x = (x >> 4 & 0x0f0f0f0f) | (x & 0x0f0f0f0f) << 4;
  x = (x >> 8 & 0x00ff00ff) | (x & 0x00ff00ff) << 8;
  return x >> 16 | x << 16;
}
unsigned long __brevll(unsigned long x) { return (unsigned long)__brev(x) << 32 | __brev(x >> 32); }
unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long)a * b >> 32; }
int __mulhi(int a, int b) { return (long)a * b >> 32; }
unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
int __mul24(int a, int b) { return (unsigned)(a << 8 >> 8) * (b << 8 >> 8); }
unsigned __sad(int a, int b, unsigned c) { return (a > b ? (unsigned)a - b : (unsigned)b - a) + c; }
unsigned __usad(unsigned a, unsigned b, unsigned c) { return (a > b ? a - b : b - a) + c; }
unsigned __funnelshift_l(unsigned low, unsigned high, unsigned count) {
  return ((unsigned long)high << 32 | low) << (count & 31) >> 32;
}
unsigned __funnelshift_r(unsigned low, unsigned high, unsigned count) {
  return ((unsigned long)high << 32 | low) >> (count & 31);
}
int __dp4a(int a, int b, int c) {
  for (int n = 0; n < 32; n += 8) c += (signed char)(a >> n) * (signed char)(b >> n);
  return c;
}

// Maths. A name without its f takes a float as a float, and an integer as a double.

namespace __maths {
#define __UNARY(name, op)                 \
  float name##f(float x) __intrinsic(op); \
  float name(float x) __intrinsic(op);    \
  double name(double x) __intrinsic(op);  \
  template <class T> double name(T x) { return name((double)x); }
#define __BINARY(name, op)                         \
  float name##f(float a, float b) __intrinsic(op); \
  float name(float a, float b) __intrinsic(op);    \
  double name(double a, double b) __intrinsic(op); \
  template <class A, class B> double name(A a, B b) { return name((double)a, (double)b); }
#define __WRITTEN(name, ...)              \
  float name(float x) { __VA_ARGS__; }    \
  double name(double x) { __VA_ARGS__; }  \
  float name##f(float x) { return name(x); } \
  template <class T> double name(T x) { return name((double)x); }
#define __WRITTEN2(name, ...)                            \
  float name(float a, float b) { __VA_ARGS__; }          \
  double name(double a, double b) { __VA_ARGS__; }       \
  float name##f(float a, float b) { return name(a, b); } \
  template <class A, class B> double name(A a, B b) { return name((double)a, (double)b); }
__UNARY(sqrt, "sqrt") __UNARY(rsqrt, "rsqrt") __UNARY(cbrt, "cbrt") __UNARY(fabs, "abs")
__UNARY(exp, "exp") __UNARY(exp2, "exp2") __UNARY(expm1, "expm1")
__UNARY(log, "log") __UNARY(log2, "log2") __UNARY(log10, "log10") __UNARY(log1p, "log1p")
__UNARY(sin, "sin") __UNARY(cos, "cos") __UNARY(tan, "tan")
__UNARY(asin, "asin") __UNARY(acos, "acos") __UNARY(atan, "atan")
__UNARY(sinh, "sinh") __UNARY(cosh, "cosh") __UNARY(tanh, "tanh")
__UNARY(asinh, "asinh") __UNARY(acosh, "acosh") __UNARY(atanh, "atanh")
__UNARY(erf, "erf") __UNARY(erfc, "erfc") __UNARY(lgamma, "lgamma")
__UNARY(floor, "floor") __UNARY(ceil, "ceil") __UNARY(trunc, "trunc")
__UNARY(rint, "rint") __UNARY(nearbyint, "rint")
__BINARY(pow, "pow") __BINARY(atan2, "atan2") __BINARY(hypot, "hypot")
__BINARY(fmod, "fmod") __BINARY(copysign, "copysign")
float pow(float a, int b) { return pow(a, (float)b); }
float fmaf(float a, float b, float c) __intrinsic("fma");
float fma(float a, float b, float c) __intrinsic("fma");
double fma(double a, double b, double c) __intrinsic("fma");
bool isnan(float x) __intrinsic("isnan");
bool isnan(double x) __intrinsic("isnan");
bool isinf(float x) __intrinsic("isinf");
bool isinf(double x) __intrinsic("isinf");
bool isfinite(float x) __intrinsic("isfinite");
bool isfinite(double x) __intrinsic("isfinite");
bool signbit(float x) { return __float_as_int(x) < 0; }
bool signbit(double x) { return __double_as_longlong(x) < 0; }
__WRITTEN2(fmax, return a > b || isnan(b) ? a : b)
__WRITTEN2(fmin, return a < b || isnan(b) ? a : b)
__WRITTEN2(fdim, return a <= b ? 0 : a - b)
__WRITTEN(round, auto whole = trunc(x); return fabs(x - whole) >= 0.5f ? whole + (x < 0 ? -1 : 1) : whole)
double __gamma(double x) __intrinsic("gamma");
__WRITTEN(tgamma, return __gamma(x))
__WRITTEN(exp10, return pow((decltype(x))10, x))
__WRITTEN(normcdf, return erfc(-x * (decltype(x))M_SQRT1_2) / 2)
// The argument is reduced exactly, so that whole and half turns give exact results.
__WRITTEN(sinpi, auto n = rint(x); auto s = sin((x - n) * (decltype(x))M_PI); return fmod(n, (decltype(x))2) ? -s : s)
__WRITTEN(cospi, return sinpi(0.5f - fabs(fmod(x, (decltype(x))2))))
long lround(double x) { return __saturate<long>(round(x)); }
long lroundf(float x) { return __saturate<long>(round(x)); }
long llround(double x) { return lround(x); }
long llroundf(float x) { return lroundf(x); }
long lrint(double x) { return __saturate<long>(rint(x)); }
long lrintf(float x) { return __saturate<long>(rint(x)); }
template <class T> void sincos(T x, T* s, T* c) { *s = sin(x), *c = cos(x); }
void sincosf(float x, float* s, float* c) { sincos(x, s, c); }
void sincospif(float x, float* s, float* c) { *s = sinpi(x), *c = cospi(x); }
template <class T> T modf(T x, T* whole) { return *whole = trunc(x), copysign(isinf(x) ? 0 : x - trunc(x), x); }
float modff(float x, float* whole) { return modf(x, whole); }
double ldexp(double x, int n) {
  n = n > 2200 ? 2200 : n < -2200 ? -2200 : n;
  double third = __longlong_as_double((long)(n / 3 + 1023) << 52);
  return x * __longlong_as_double((long)(n - n / 3 * 2 + 1023) << 52) * third * third;
}
float ldexp(float x, int n) {
  n = n > 300 ? 300 : n < -300 ? -300 : n;
  float third = __int_as_float(n / 3 + 127 << 23);
  return x * __int_as_float(n - n / 3 * 2 + 127 << 23) * third * third;
}
float ldexpf(float x, int n) { return ldexp(x, n); }
float scalbnf(float x, int n) { return ldexp(x, n); }
float frexpf(float x, int* n) {
  *n = 0;
  if (x == 0 || !isfinite(x)) return x;
  int bits = __float_as_int(x), shift = bits & 0x7f800000 ? 0 : __clz(bits & 0x7fffff) - 8;
  *n = (shift ? 1 - shift : bits >> 23 & 255) - 126;
  return __int_as_float(bits & 0x80000000 | 126 << 23 | bits << shift & 0x7fffff);
}
float norm3df(float x, float y, float z) { return hypot(hypot(x, y), z); }
float rnorm3df(float x, float y, float z) { return 1 / norm3df(x, y, z); }
int abs(int x) __intrinsic("abs");
long abs(long x) __intrinsic("abs");
float abs(float x) __intrinsic("abs");
double abs(double x) __intrinsic("abs");
long labs(long x) __intrinsic("abs");
long llabs(long x) __intrinsic("abs");
#undef __UNARY
#undef __BINARY
#undef __WRITTEN
#undef __WRITTEN2
}  // namespace __maths
using namespace __maths;

#define __EXTREMES(T)                        \
  T min(T a, T b) __intrinsic("minimum");    \
  T max(T a, T b) __intrinsic("maximum");
__EXTREMES(int) __EXTREMES(unsigned) __EXTREMES(long) __EXTREMES(unsigned long)
#undef __EXTREMES
float min(float a, float b) { return fmin(a, b); }
float max(float a, float b) { return fmax(a, b); }
double min(double a, double b) { return fmin(a, b); }
double max(double a, double b) { return fmax(a, b); }
template <class A, class B> auto min(A a, B b) -> decltype(+a + +b) { return min(a + (decltype(b))0 + 0, b + (decltype(a))0 + 0); }
template <class A, class B> auto max(A a, B b) -> decltype(+a + +b) { return max(a + (decltype(b))0 + 0, b + (decltype(a))0 + 0); }
unsigned umin(unsigned a, unsigned b) __intrinsic("minimum");
unsigned umax(unsigned a, unsigned b) __intrinsic("maximum");

float __expf(float x) __intrinsic("exp");
float __logf(float x) __intrinsic("log");
float __log2f(float x) __intrinsic("log2");
float __log10f(float x) __intrinsic("log10");
float __sinf(float x) __intrinsic("sin");
float __cosf(float x) __intrinsic("cos");
float __tanf(float x) __intrinsic("tan");
float __powf(float a, float b) __intrinsic("pow");
float __fdividef(float a, float b) __intrinsic("divide");
float fdividef(float a, float b) __intrinsic("divide");
float __fadd_rn(float a, float b) __intrinsic("add");
float __fsub_rn(float a, float b) __intrinsic("subtract");
float __fmul_rn(float a, float b) __intrinsic("multiply");
float __fdiv_rn(float a, float b) __intrinsic("divide");
float __fmaf_rn(float a, float b, float c) __intrinsic("fma");
float __fsqrt_rn(float x) __intrinsic("sqrt");
float __frsqrt_rn(float x) __intrinsic("rsqrt");
float __frcp_rn(float x) { return 1 / x; }
float __exp10f(float x) { return exp10(x); }
void __sincosf(float x, float* s, float* c) { sincos(x, s, c); }
float __saturatef(float x) { return fmin(fmax(x, 0.0f), 1.0f); }
#define __ROUNDINGS(name, To, From)                              \
  To name##_rn(From x) { return __saturate<To>(rint(x)); }       \
  To name##_rz(From x) { return __saturate<To>(x); }             \
  To name##_ru(From x) { return __saturate<To>(ceil(x)); }       \
  To name##_rd(From x) { return __saturate<To>(floor(x)); }
__ROUNDINGS(__float2int, int, float) __ROUNDINGS(__float2uint, unsigned, float)
__ROUNDINGS(__float2ll, long, float) __ROUNDINGS(__float2ull, unsigned long, float)
__ROUNDINGS(__double2int, int, double) __ROUNDINGS(__double2uint, unsigned, double)
__ROUNDINGS(__double2ll, long, double) __ROUNDINGS(__double2ull, unsigned long, double)
#undef __ROUNDINGS
float __int2float_rn(int x) { return x; }
float __uint2float_rn(unsigned x) { return x; }
float __double2float_rn(double x) { return x; }

// Floats of 16 bits. The compiler has their operators.

#define __PAIRS(T, Pair, name)                                                        \
  struct __align__(4) Pair { T x, y; };                                               \
  T __float2##name(float x) { return x; }                                             \
  T __float2##name##_rn(float x) { return x; }                                        \
  T __double2##name(double x) { return x; }                                           \
  T __int2##name##_rn(int x) { return x; }                                            \
  float __##name##2float(T x) { return x; }                                           \
  int __##name##2int_rn(T x) { return __float2int_rn(x); }                            \
  unsigned short __##name##_as_ushort(T x) __intrinsic("bitcast");                    \
  T __ushort_as_##name(unsigned short x) __intrinsic("bitcast");                      \
  Pair make_##name##2(T x, T y) { return {x, y}; }                                    \
  Pair __halves2##name##2(T x, T y) { return {x, y}; }                                \
  Pair __##name##2##name##2(T x) { return {x, x}; }                                   \
  Pair __floats2##name##2_rn(float x, float y) { return {x, y}; }                     \
  Pair __float2##name##2_rn(float x) { return {x, x}; }                               \
  Pair __float22##name##2_rn(float2 v) { return {v.x, v.y}; }                         \
  float2 __##name##22float2(Pair v) { return {v.x, v.y}; }                            \
  T __low2##name(Pair v) { return v.x; }                                              \
  T __high2##name(Pair v) { return v.y; }                                             \
  float __low2float(Pair v) { return v.x; }                                           \
  float __high2float(Pair v) { return v.y; }                                          \
  T __hadd(T a, T b) { return a + b; }                                                \
  T __hsub(T a, T b) { return a - b; }                                                \
  T __hmul(T a, T b) { return a * b; }                                                \
  T __hdiv(T a, T b) { return a / b; }                                                \
  T __hfma(T a, T b, T c) { return (double)((float)a * (float)b) + (double)c; }       \
  T __hneg(T x) { return -x; }                                                        \
  T __habs(T x) { return fabsf(x); }                                                  \
  T __hmax(T a, T b) { return fmaxf(a, b); }                                          \
  T __hmin(T a, T b) { return fminf(a, b); }                                          \
  bool __heq(T a, T b) { return a == b; }                                             \
  bool __hne(T a, T b) { return a < b || a > b; }                                     \
  bool __hlt(T a, T b) { return a < b; }                                              \
  bool __hle(T a, T b) { return a <= b; }                                             \
  bool __hgt(T a, T b) { return a > b; }                                              \
  bool __hge(T a, T b) { return a >= b; }                                             \
  bool __hisnan(T x) { return isnan((float)x); }                                      \
  T hexp(T x) { return expf(x); }                                                     \
  T hexp2(T x) { return exp2f(x); }                                                   \
  T hlog(T x) { return logf(x); }                                                     \
  T hsqrt(T x) { return sqrtf(x); }                                                   \
  T hrsqrt(T x) { return rsqrtf(x); }                                                 \
  T hrcp(T x) { return 1 / (float)x; }                                                \
  T hsin(T x) { return sinf(x); }                                                     \
  T hcos(T x) { return cosf(x); }                                                     \
  T htanh(T x) { return tanhf(x); }                                                   \
  Pair operator+(Pair a, Pair b) { return {a.x + b.x, a.y + b.y}; }                   \
  Pair operator-(Pair a, Pair b) { return {a.x - b.x, a.y - b.y}; }                   \
  Pair operator*(Pair a, Pair b) { return {a.x * b.x, a.y * b.y}; }                   \
  Pair operator/(Pair a, Pair b) { return {a.x / b.x, a.y / b.y}; }                   \
  Pair operator-(Pair v) { return {-v.x, -v.y}; }                                     \
  Pair& operator+=(Pair& a, Pair b) { a = a + b; return a; }                          \
  Pair& operator*=(Pair& a, Pair b) { a = a * b; return a; }                          \
  Pair __hadd2(Pair a, Pair b) { return a + b; }                                      \
  Pair __hsub2(Pair a, Pair b) { return a - b; }                                      \
  Pair __hmul2(Pair a, Pair b) { return a * b; }                                      \
  Pair __h2div(Pair a, Pair b) { return a / b; }                                      \
  Pair __hmax2(Pair a, Pair b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }       \
  Pair __hmin2(Pair a, Pair b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }       \
  Pair h2exp(Pair v) { return {hexp(v.x), hexp(v.y)}; }                               \
  Pair __hfma2(Pair a, Pair b, Pair c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; } \
  Pair __shuffle(Pair v, int lane) { return {__shuffle(v.x, lane), __shuffle(v.y, lane)}; }       \
  T atomicAdd(T* address, T value) __intrinsic("atomic.add");                         \
  Pair atomicAdd(Pair* address, Pair v) { return {atomicAdd(&address->x, v.x), atomicAdd(&address->y, v.y)}; }
__PAIRS(__half, __half2, half)
__PAIRS(__nv_bfloat16, __nv_bfloat162, bfloat16)
#undef __PAIRS
typedef __half2 half2;
typedef __nv_bfloat162 nv_bfloat162;

// Memory. These say how to cache, which changes no result.

template <class T> T __ldg(const T* address) { return *address; }
template <class T> T __ldcs(const T* address) { return *address; }
template <class T> T __ldcg(const T* address) { return *address; }
template <class T> T __ldca(const T* address) { return *address; }
template <class T, class V> void __stcs(T* address, V value) { *address = value; }
template <class T, class V> void __stcg(T* address, V value) { *address = value; }
inline void __nanosleep(unsigned) {}
#define __builtin_assume(...) ((void)0)
#define __builtin_expect(value, likely) (value)

// Atomics

#define __ATOMIC(T, name, op)                     \
  T name(T* address, T value) __intrinsic(op);    \
  T name##_block(T* address, T value) __intrinsic(op);
#define __INTEGER_ATOMICS(T)                                                                 \
  __ATOMIC(T, atomicAdd, "atomic.add") __ATOMIC(T, atomicSub, "atomic.sub")                  \
  __ATOMIC(T, atomicMin, "atomic.min") __ATOMIC(T, atomicMax, "atomic.max")                  \
  __ATOMIC(T, atomicAnd, "atomic.and") __ATOMIC(T, atomicOr, "atomic.or")                    \
  __ATOMIC(T, atomicXor, "atomic.xor") __ATOMIC(T, atomicExch, "atomic.exch")                \
  T atomicCAS(T* address, T expected, T value) __intrinsic("atomic.cas");
__INTEGER_ATOMICS(int) __INTEGER_ATOMICS(unsigned) __INTEGER_ATOMICS(long) __INTEGER_ATOMICS(unsigned long)
__ATOMIC(float, atomicAdd, "atomic.add") __ATOMIC(double, atomicAdd, "atomic.add")
__ATOMIC(float, atomicExch, "atomic.exch")
#undef __ATOMIC
#undef __INTEGER_ATOMICS
unsigned short atomicCAS(unsigned short* address, unsigned short expected, unsigned short value) __intrinsic("atomic.cas");
unsigned atomicInc(unsigned* address, unsigned limit) {
  for (unsigned old = 0, seen;; old = seen)
    if ((seen = atomicCAS(address, old, old >= limit ? 0 : old + 1)) == old) return old;
}
unsigned atomicDec(unsigned* address, unsigned limit) {
  for (unsigned old = 0, seen;; old = seen)
    if ((seen = atomicCAS(address, old, old == 0 || old > limit ? limit : old - 1)) == old) return old;
}

// Barriers and warps. The lanes that take part are those that come to the call together.

void __syncthreads() __intrinsic("barrier");
void __syncwarp(unsigned mask = ~0u) __intrinsic("barrier.subgroup");
int __syncthreads_count(int predicate) {
  __shared__ int votes;
  atomicExch(&votes, 0);  // any thread may have returned, so each that is left clears it
  __syncthreads();
  if (predicate) atomicAdd(&votes, 1);
  __syncthreads();
  int count = votes;
  __syncthreads();
  return count;
}
int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }

template <class T> T __shuffle(T value, int lane) __intrinsic("subgroup.shuffle");
unsigned __ballot(bool predicate) __intrinsic("subgroup.ballot");
template <class T> T __lanes_sum(T value) __intrinsic("subgroup.sum");

template <class T> auto __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  return __shuffle(value, width == 32 ? source & 31 : (__lane & -width) + (source & width - 1));
}
template <class T> auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  delta &= 31;
  return __shuffle(value, width == 32 || (__lane & width - 1) >= delta ? __lane - delta : __lane);
}
template <class T> auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  delta &= 31;
  return __shuffle(value, width == 32 || (__lane & width - 1) + delta < width ? __lane + delta : __lane);
}
template <class T> auto __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32) {
  unsigned other = __lane ^ bits & 31;
  return __shuffle(value, width == 32 || other <= (__lane | width - 1) ? other : __lane);
}
unsigned __activemask() { return __ballot(true); }
unsigned __ballot_sync(unsigned mask, int predicate) { return __ballot(predicate) & mask; }
int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }
template <class T> unsigned __match_any_sync(unsigned mask, T value) {
  unsigned same = 0;
  for (int lane = 0; lane < 32; lane++) {
    T other = __shuffle(value, lane);
    bool equal = sizeof(T) == 8 ? *(long*)&other == *(long*)&value : *(int*)&other == *(int*)&value;
    same |= (unsigned)equal << lane;
  }
  return same & __ballot_sync(mask, 1);
}
template <class T, class Op> T __fold_lanes(unsigned mask, T value, Op op) {
  T total = value;
  mask = __ballot_sync(mask, 1) & ~(1u << __lane);
  for (int lane = 0; lane < 32; lane++) {
    T other = __shuffle(value, lane);
    if (mask >> lane & 1) total = op(total, other);
  }
  return total;
}

namespace cooperative_groups {
template <class T> struct plus { T operator()(T a, T b) const { return a + b; } };
template <class T> struct less { T operator()(T a, T b) const { return b < a ? b : a; } };
template <class T> struct greater { T operator()(T a, T b) const { return a < b ? b : a; } };
template <class T> struct bit_and { T operator()(T a, T b) const { return a & b; } };
template <class T> struct bit_or { T operator()(T a, T b) const { return a | b; } };
template <class T> struct bit_xor { T operator()(T a, T b) const { return a ^ b; } };

unsigned __block_size() { return blockDim.x * blockDim.y * blockDim.z; }
unsigned __block_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }

// A block or a tile, where a function takes either.
struct thread_group {
  unsigned width;  // 0 for the whole block
  unsigned size() const { return width ? width : __block_size(); }
  unsigned num_threads() const { return size(); }
  unsigned thread_rank() const { return __block_rank() % size(); }
  void sync() const { if (width) __syncwarp(); else __syncthreads(); }
};

struct thread_block {
  static void sync() { __syncthreads(); }
  static unsigned size() { return __block_size(); }
  static unsigned num_threads() { return size(); }
  static unsigned thread_rank() { return __block_rank(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
  static dim3 dim_threads() { return blockDim; }
  operator thread_group() const { return {0}; }
};

struct grid_group {
  static void sync() __intrinsic("this_grid_sync");
  static unsigned long num_blocks() { return (unsigned long)gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long block_rank() { return ((unsigned long)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
  static unsigned long size() { return num_blocks() * __block_size(); }
  static unsigned long num_threads() { return size(); }
  static unsigned long thread_rank() { return block_rank() * __block_size() + __block_rank(); }
};

template <unsigned Size, class Parent = void> struct thread_block_tile {
  static_assert(Size <= 32 && (Size & Size - 1) == 0, "A tile has 1, 2, 4, 8, 16 or 32 threads.");
  unsigned parent_size;
  static void sync() { __syncwarp(); }
  static constexpr unsigned size() { return Size; }
  static constexpr unsigned num_threads() { return Size; }
  static unsigned thread_rank() { return __lane % Size; }
  unsigned meta_group_rank() const { return __block_rank() % parent_size / Size; }
  unsigned meta_group_size() const { return (parent_size + Size - 1) / Size; }
  template <class T> static T shfl(T value, int source) { return __shfl_sync(0, value, source, Size); }
  template <class T> static T shfl_up(T value, unsigned delta) { return __shfl_up_sync(0, value, delta, Size); }
  template <class T> static T shfl_down(T value, unsigned delta) { return __shfl_down_sync(0, value, delta, Size); }
  template <class T> static T shfl_xor(T value, unsigned bits) { return __shfl_xor_sync(0, value, bits, Size); }
  static unsigned ballot(int predicate) { return __ballot(predicate) >> (__lane & -Size) & ~0u >> 32 - Size; }
  static int any(int predicate) { return ballot(predicate) != 0; }
  static int all(int predicate) { return ballot(!predicate) == 0; }
  operator thread_group() const { return {Size}; }
};

thread_block this_thread_block() { return {}; }
grid_group this_grid() { return {}; }
template <class Group> void sync(Group group) { group.sync(); }
template <unsigned Size, class Group> thread_block_tile<Size> tiled_partition(Group parent) { return {parent.size()}; }
thread_group tiled_partition(thread_group parent, unsigned size) {
  __assert(size <= 32, "a tile has at most 32 threads");
  return {size};
}

template <unsigned Size, class T, class Op> T reduce(thread_block_tile<Size> tile, T value, Op op) {
  for (int bits = Size / 2; bits > 0; bits /= 2) value = op(value, tile.shfl_xor(value, bits));
  return value;
}
template <unsigned Size, class T, class Op> T inclusive_scan(thread_block_tile<Size> tile, T value, Op op) {
  for (unsigned delta = 1; delta < Size; delta *= 2) {
    T earlier = tile.shfl_up(value, delta);
    if (tile.thread_rank() >= delta) value = op(earlier, value);
  }
  return value;
}
template <unsigned Size, class T, class Op> T exclusive_scan(thread_block_tile<Size> tile, T value, Op op) {
  T earlier = tile.shfl_up(inclusive_scan(tile, value, op), 1);
  return tile.thread_rank() ? earlier : T();
}
template <class Tile, class T> T inclusive_scan(Tile tile, T value) { return inclusive_scan(tile, value, plus<T>()); }
template <class Tile, class T> T exclusive_scan(Tile tile, T value) { return exclusive_scan(tile, value, plus<T>()); }
}  // namespace cooperative_groups

template <class T> T __reduce_add_sync(unsigned mask, T value) {
  return mask == ~0u ? __lanes_sum(value) : __fold_lanes(mask, value, cooperative_groups::plus<T>());
}
#define __FOLD(name, op) \
  template <class T> T name(unsigned mask, T value) { return __fold_lanes(mask, value, cooperative_groups::op<T>()); }
__FOLD(__reduce_min_sync, less) __FOLD(__reduce_max_sync, greater)
__FOLD(__reduce_and_sync, bit_and) __FOLD(__reduce_or_sync, bit_or) __FOLD(__reduce_xor_sync, bit_xor)
#undef __FOLD

// The parts of the standard library that kernels use.

namespace std {
using namespace __maths;
using ::size_t; using ::ptrdiff_t; using ::uintptr_t; using ::printf; using ::memcpy; using ::memset;
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t;
template <class T> constexpr T min(T a, T b) { return b < a ? b : a; }
template <class T> constexpr T max(T a, T b) { return a < b ? b : a; }
template <class T> struct numeric_limits {
  static constexpr bool is_integer = (T)0.5 == (T)0 || (T)0.5 == (T)1;
  static constexpr bool is_signed = (T)-1 < (T)0;
  static constexpr T max() {
    if constexpr (!is_integer) return sizeof(T) == 8 ? DBL_MAX : FLT_MAX;
    else return (T)(~0ull >> 64 - 8 * sizeof(T) + is_signed);
  }
  static constexpr T lowest() { return is_signed ? -max() - (int)is_integer : 0; }
  static constexpr T min() { return is_integer ? lowest() : (T)(sizeof(T) == 8 ? DBL_MIN : FLT_MIN); }
  static constexpr T epsilon() { return is_integer ? 0 : sizeof(T) == 8 ? DBL_EPSILON : FLT_EPSILON; }
  static constexpr T infinity() { return is_integer ? 0 : INFINITY; }
  static constexpr T quiet_NaN() { return is_integer ? 0 : NAN; }
};
template <class T> struct __identity {};
template <class T> constexpr bool __are_same(__identity<T>*, __identity<T>*) { return true; }
constexpr bool __are_same(void*, void*) { return false; }
template <class A, class B> struct is_same {
  static constexpr bool value = __are_same((__identity<A>*)0, (__identity<B>*)0);
};
}  // namespace std
