// <iostream>, <iomanip>, <sstream> and <fstream>, for host code. A stream is a FILE with a style.

void __stream_text(FILE* file, const char* text, size_t size);
void __stream_signed(FILE* file, long value, int bits);
void __stream_unsigned(FILE* file, unsigned long value);
void __stream_float(FILE* file, double value);
void __stream_bool(FILE* file, bool value);
void __stream_pointer(FILE* file, const void* value);
long __stream_style(FILE* file, int setting, long value);  // it returns the old value
FILE* __stream_in_memory(const char* text, size_t size);
const char* __stream_take(FILE* file, int until);  // a word for -1, and all that it holds for -2

namespace std {

typedef long streamsize;
// The settings are numbered as `Style` in playground/programs/streams.py has them.
struct __Setting { int setting; long value; };
struct __Ending { bool has_newline; };
const __Ending endl = {true}, flush = {false};
const __Setting defaultfloat = {3, 'g'}, fixed = {3, 'f'}, scientific = {3, 'e'};
const __Setting dec = {4, 'd'}, hex = {4, 'x'}, oct = {4, 'o'}, right = {5, 0}, left = {5, 1};
const __Setting noboolalpha = {6, 0}, boolalpha = {6, 1}, noshowpos = {7, 0}, showpos = {7, 1};
const __Setting noshowpoint = {8, 0}, showpoint = {8, 1}, nouppercase = {9, 0}, uppercase = {9, 1};
inline __Setting setw(int width) { return __Setting{0, width}; }
inline __Setting setprecision(int digits) { return __Setting{1, digits}; }
inline __Setting setfill(char c) { return __Setting{2, c}; }
namespace ios {
const int app = 1, binary = 4, in = 8, out = 16, trunc = 32, floatfield = 0, adjustfield = 0;
using std::fixed; using std::scientific; using std::left; using std::right; using std::showpoint;
inline void sync_with_stdio(bool is_kept) {}
}
namespace ios_base = ios;

struct ostream {
    FILE* file;
    ostream& operator<<(const char* text) { __stream_text(file, text, ~0UL); return *this; }
    ostream& operator<<(string text) { __stream_text(file, text.data(), text.size()); return *this; }
    ostream& operator<<(char c) { __stream_text(file, &c, 1); return *this; }
    ostream& operator<<(unsigned char c) { return *this << (char)c; }
    ostream& operator<<(bool value) { __stream_bool(file, value); return *this; }
    ostream& operator<<(int value) { __stream_signed(file, value, 32); return *this; }
    ostream& operator<<(long value) { __stream_signed(file, value, 64); return *this; }
    ostream& operator<<(unsigned value) { __stream_unsigned(file, value); return *this; }
    ostream& operator<<(unsigned long value) { __stream_unsigned(file, value); return *this; }
    ostream& operator<<(double value) { __stream_float(file, value); return *this; }
    ostream& operator<<(const void* value) { __stream_pointer(file, value); return *this; }
    ostream& operator<<(const __Setting& change) { __stream_style(file, change.setting, change.value); return *this; }
    ostream& operator<<(const __Ending& ending) { if (ending.has_newline) put('\n'); return flush(); }
    ostream& put(char c) { if (file) fputc(c, file); return *this; }
    ostream& write(const char* bytes, streamsize size) { if (file) fwrite(bytes, 1, size, file); return *this; }
    ostream& flush() { fflush(file); return *this; }
    void setf(const __Setting& change, int field = 0) { *this << change; }
    streamsize width(streamsize count) { return __stream_style(file, 0, count); }
    streamsize precision(streamsize digits) { return __stream_style(file, 1, digits); }
};
ostream cout = {stdout}, cerr = {stderr}, clog = {stderr};

struct istream {
    FILE* file;
    bool failed;
    template <class T> istream& __scan(const char* format, T& value) {
        if (!failed) failed = fscanf(file, format, &value) != 1;
        return *this;
    }
    istream& __take(string& text, int until) {
        const char* found = failed ? nullptr : __stream_take(file, until);
        if (found) text = found; else failed = true;
        return *this;
    }
    istream& operator>>(char& value) { return __scan(" %c", value); }
    istream& operator>>(int& value) { return __scan("%d", value); }
    istream& operator>>(long& value) { return __scan("%ld", value); }
    istream& operator>>(unsigned& value) { return __scan("%u", value); }
    istream& operator>>(unsigned long& value) { return __scan("%lu", value); }
    istream& operator>>(float& value) { return __scan("%f", value); }
    istream& operator>>(double& value) { return __scan("%lf", value); }
    istream& operator>>(string& word) { return __take(word, -1); }
    istream& read(char* bytes, streamsize size) { if (!failed) failed = fread(bytes, 1, size, file) != size; return *this; }
    int get() { return failed ? EOF : fgetc(file); }
    bool fail() const { return failed; }
    explicit operator bool() const { return !failed; }
};
istream cin = {stdin, false};

// With no inheritance here, this holds both kinds of stream and converts to either.
template <char mode> struct __Stream {
    ostream output = {nullptr};
    istream input = {nullptr, true};
    __Stream() { if (mode == 's') str(""); }
    explicit __Stream(const string& text, int flags = 0) { if (mode == 's') str(text); else open(text, flags); }
    ~__Stream() { close(); }
    void __use(FILE* file) { close(); output.file = input.file = file; input.failed = !file; }
    void open(const string& path, int flags = 0) { __use(fopen(path.c_str(), mode == 'r' ? "r" : flags & ios::app ? "a" : "w")); }
    void close() { if (output.file) fclose(output.file); output.file = input.file = nullptr; }
    void str(const string& text) { __use(__stream_in_memory(text.data(), text.size())); }
    string str() const { return string(__stream_take(output.file, -2)); }
    bool is_open() const { return output.file != nullptr; }
    bool fail() const { return input.failed; }
    bool eof() const { return feof(input.file); }
    bool good() const { return !fail() && !eof(); }
    void clear() { input.failed = !is_open(); }
    explicit operator bool() const { return !fail(); }
    operator ostream&() { return output; }
    operator istream&() { return input; }
    template <class T> ostream& operator<<(const T& value) { return output << value; }
    template <class T> istream& operator>>(T& value) { return input >> value; }
    ostream& write(const char* bytes, streamsize size) { return output.write(bytes, size); }
    istream& read(char* bytes, streamsize size) { return input.read(bytes, size); }
};
typedef __Stream<'r'> ifstream;
typedef __Stream<'w'> ofstream;
typedef __Stream<'s'> stringstream, istringstream, ostringstream;
inline istream& getline(istream& in, string& line, char until = '\n') { return in.__take(line, until); }
template <char mode> istream& getline(__Stream<mode>& in, string& line, char until = '\n') { return in.input.__take(line, until); }

}
