// The C library of host code. playground/programs/ implements each function that has no body.

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647
#define EOF (-1)
#define SEEK_SET 0
#define SEEK_CUR 1
#define SEEK_END 2
#define CLOCKS_PER_SEC 1000000L
#define CLOCK_REALTIME 0
#define CLOCK_MONOTONIC 1
#define CLOCK_PROCESS_CPUTIME_ID 2
#define CLOCK_MONOTONIC_RAW 4
#define PRId32 "d"
#define PRIu32 "u"
#define PRId64 "ld"
#define PRIu64 "lu"
#define stdin ((FILE*)1)
#define stdout ((FILE*)2)
#define stderr ((FILE*)3)

struct FILE {};
int fprintf(FILE* file, const char* format, ...);
int sprintf(char* text, const char* format, ...);
int snprintf(char* text, size_t room, const char* format, ...);
int scanf(const char* format, ...);
int fscanf(FILE* file, const char* format, ...);
int sscanf(const char* text, const char* format, ...);
int puts(const char* text);
int fputs(const char* text, FILE* file);
int fputc(int character, FILE* file);
int fgetc(FILE* file);
char* fgets(char* text, int room, FILE* file);
size_t fread(void* data, size_t size, size_t count, FILE* file);
size_t fwrite(const void* data, size_t size, size_t count, FILE* file);
FILE* fopen(const char* path, const char* mode);
int fclose(FILE* file);
int fflush(FILE* file);
int feof(FILE* file);
int fseek(FILE* file, long offset, int whence);
long ftell(FILE* file);
void perror(const char* text);
char* strerror(int code);
int __errno();
#define errno __errno()
#define _IOFBF 0
#define _IOLBF 1
#define _IONBF 2
int setvbuf(FILE* file, char* buffer, int mode, size_t size);
inline void setbuf(FILE* file, char* buffer) { setvbuf(file, buffer, buffer ? _IOFBF : _IONBF, 0); }
inline void rewind(FILE* file) { fseek(file, 0, SEEK_SET); }
inline int putchar(int character) { return fputc(character, stdout); }
inline int putc(int character, FILE* file) { return fputc(character, file); }
inline int getchar() { return fgetc(stdin); }
inline int getc(FILE* file) { return fgetc(file); }

void* malloc(size_t size);
void* calloc(size_t count, size_t size);
void* realloc(void* old, size_t size);
void free(void* pointer);
inline void* aligned_alloc(size_t alignment, size_t size) { return malloc(size); }
void* __new(size_t size, bool is_array);
void __delete(void* pointer, bool is_array);

void* memmove(void* to, const void* from, size_t size);
int memcmp(const void* a, const void* b, size_t size);
size_t strlen(const char* text);
int strcmp(const char* a, const char* b);
int strncmp(const char* a, const char* b, size_t most);
char* strcpy(char* to, const char* from);
char* strncpy(char* to, const char* from, size_t size);
char* strstr(const char* text, const char* part);
char* strchr(const char* text, int character);
char* strrchr(const char* text, int character);
inline char* strcat(char* to, const char* from) { strcpy(to + strlen(to), from); return to; }
inline char* strdup(const char* text) { return strcpy((char*)malloc(strlen(text) + 1), text); }
long strtol(const char* text, char** end, int base);
double strtod(const char* text, char** end);
unsigned long strtoul(const char* text, char** end, int base);
inline long strtoll(const char* text, char** end, int base) { return strtol(text, end, base); }
inline unsigned long strtoull(const char* text, char** end, int base) { return strtoul(text, end, base); }
inline float strtof(const char* text, char** end) { return (float)strtod(text, end); }
inline int atoi(const char* text) { return (int)strtol(text, 0, 10); }
inline long atol(const char* text) { return strtol(text, 0, 10); }
inline long atoll(const char* text) { return strtol(text, 0, 10); }
inline double atof(const char* text) { return strtod(text, 0); }
inline int isdigit(int c) { return c >= '0' && c <= '9'; }
inline int isupper(int c) { return c >= 'A' && c <= 'Z'; }
inline int islower(int c) { return c >= 'a' && c <= 'z'; }
inline int isalpha(int c) { return isupper(c) || islower(c); }
inline int isalnum(int c) { return isalpha(c) || isdigit(c); }
inline int isspace(int c) { return c == ' ' || (c >= 9 && c <= 13); }
inline int toupper(int c) { return islower(c) ? c - 32 : c; }
inline int tolower(int c) { return isupper(c) ? c + 32 : c; }

char* getenv(const char* name);
void exit(int status);
void abort();

// The additive generator of glibc, r[n] = r[n - 31] + r[n - 3], so that a seed gives its numbers.
unsigned __rand_words[32];
unsigned __rand_count;
bool __rand_is_seeded;
inline int __next_rand() {
    unsigned n = __rand_count++;
    unsigned word = __rand_words[(n + 1) & 31] + __rand_words[(n - 3) & 31];
    __rand_words[n & 31] = word;
    return (int)(word >> 1);
}
inline void srand(unsigned seed) {
    long word = (int)(seed ? seed : 1);
    for (int n = 0; n < 31; n++) {
        __rand_words[n] = (unsigned)word;
        word = 16807 * word % 2147483647;
        if (word < 0) word += 2147483647;
    }
    for (int n = 31; n < 34; n++) __rand_words[n & 31] = __rand_words[n - 31];
    __rand_count = 34;
    __rand_is_seeded = true;
    for (int n = 0; n < 310; n++) __next_rand();
}
inline int rand() {
    if (!__rand_is_seeded) srand(1);
    return __next_rand();
}
inline long random() { return rand(); }
inline void srandom(unsigned seed) { srand(seed); }
unsigned long __rand48_state;
inline void srand48(long seed) { __rand48_state = (seed & 0xFFFFFFFFL) << 16 | 0x330E; }
inline double drand48() {
    __rand48_state = (__rand48_state * 0x5DEECE66DUL + 11) & 0xFFFFFFFFFFFFUL;
    return __rand48_state / 281474976710656.0;
}

// As in POSIX, options end at the first word that is none.
char* optarg;
int optind = 1, optopt, __option_position;
inline int getopt(int argc, char* const* argv, const char* known) {
    char* word = optind < argc ? argv[optind] : (char*)"";
    if (word[0] != '-' || !word[1]) return -1;
    if (!strcmp(word, "--")) { optind++; return -1; }
    optopt = word[++__option_position];
    const char* found = optopt == ':' ? nullptr : strchr(known, optopt);
    char* rest = word + __option_position + 1;
    bool takes_value = found && found[1] == ':';
    if (takes_value || !*rest) { optind++; __option_position = 0; }
    optarg = !takes_value ? nullptr : *rest ? rest : optind < argc ? argv[optind++] : nullptr;
    if (found && (optarg || !takes_value)) return optopt;
    if (known[0] == ':') return found ? ':' : '?';
    fprintf(stderr, "%s: -%c %s\n", argv[0], optopt, found ? "needs a value" : "is no option");
    return '?';
}

// A Shell sort, which needs no room and no recursion.
inline void qsort(void* base, size_t count, size_t size, int (*compare)(const void*, const void*)) {
    char* bytes = (char*)base;
    for (size_t gap = count / 2; gap > 0; gap = gap == 2 ? 1 : gap * 5 / 11) {
        for (size_t next = gap; next < count; next++) {
            for (size_t at = next; at >= gap; at -= gap) {
                char *a = bytes + (at - gap) * size, *b = bytes + at * size;
                if (compare(a, b) <= 0) break;
                for (size_t n = 0; n < size; n++) { char held = a[n]; a[n] = b[n]; b[n] = held; }
            }
        }
    }
}

typedef long time_t;
typedef long clock_t;
typedef int clockid_t;
struct timespec { time_t tv_sec; long tv_nsec; };
struct timeval { time_t tv_sec; long tv_usec; };
struct timezone { int tz_minuteswest, tz_dsttime; };
long __nanoseconds(bool since_1970);
void __sleep(double seconds);
inline time_t time(time_t* also) {
    time_t now = __nanoseconds(true) / 1000000000;
    if (also) *also = now;
    return now;
}
inline clock_t clock() { return __nanoseconds(false) / 1000; }
inline double difftime(time_t end, time_t start) { return (double)(end - start); }
inline int clock_gettime(clockid_t which, timespec* now) {
    long count = __nanoseconds(which == CLOCK_REALTIME);
    now->tv_sec = count / 1000000000;
    now->tv_nsec = count % 1000000000;
    return 0;
}
inline int gettimeofday(timeval* now, void* zone) {
    long count = __nanoseconds(true) / 1000;
    now->tv_sec = count / 1000000;
    now->tv_usec = count % 1000000;
    return 0;
}
inline double omp_get_wtime() { return __nanoseconds(false) * 1e-9; }
inline unsigned sleep(unsigned seconds) { __sleep(seconds); return 0; }
inline int usleep(unsigned microseconds) { __sleep(microseconds * 1e-6); return 0; }
