// The C library, and C's own host features.
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Node { int value; struct Node *next; } Node;
struct Pair { char tag; double weight; };
union Bits { float number; unsigned word; };
int table[5] = {5, 3, 9, -1, 4}, calls;
const char *names[] = {"zero", "one", "two"};
int derived = table[2] * 2;

int ascending(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
int fibonacci(int n) { calls++; return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
Pair heavier(Pair p, double more) { p.weight += more; return p; }
int twice(int x) { return 2 * x; }
int counter(int start) { start += 1; static int count = start; start = 0; return count++; }

int main() {
    for (int i = 0; i < 3; i++) printf("%d ", rand());
    srand(0xFFFFFFF0u);
    for (int i = 0; i < 3; i++) printf("%d ", rand());
    srand48(7);
    printf("%.12f\n", drand48());

    printf("[%5d|%-5d|%05.1f|%e|%g|%c|%.2s|%6s|%#x|%lu|%*d|%%]\n", 42, 42, 3.14159, 1e-7, 1e10, 'x',
           "abc", "héllo", 255u, sizeof(Pair), 4, 7);
    char text[16];
    int wanted = snprintf(text, sizeof text, "%s-%d", "a rather long word", 12);
    printf("%s %d %zu\n", text, wanted, strlen(text));
    strcat(strcpy(text, "one"), ",two");
    printf("%s %s %d %d %c\n", strchr(text, ','), strstr(text, "wo"), strcmp(text, "one") > 0,
           strncmp(text, "once", 2), toupper(text[0]));
    char *end;
    long hex = strtol(" -0x1Fz", &end, 0);
    printf("%ld %s %d %d %g\n", hex, end, atoi("12abc"), atoi("x"), atof("2.5e2"));
    int whole; float part; char word[8];
    int found = sscanf("17, 0.25 seventeen", "%d, %f %7s", &whole, &part, word);
    printf("%d: %d %g %s %d\n", found, whole, part, word, sscanf("", "%d", &whole));

    char words[][8] = {"program", "-vn5", "-n", "7", "-q", "rest"}, *argv[7] = {};
    for (int i = 0; i < 6; i++) argv[i] = words[i];
    for (int option; (option = getopt(6, argv, ":vn:")) != -1;) printf("%c%s ", option, option == 'n' ? optarg : "");
    puts(argv[optind]);

    qsort(table, 5, sizeof(int), ascending);
    for (int each : table) printf("%d ", each);
    int *grown = (int *)calloc(2, sizeof(int));
    grown[1] = 8;
    grown = (int *)realloc(grown, 4 * sizeof(int));
    memcpy(grown + 2, table, 2 * sizeof(int));
    memmove(grown, grown + 1, 3 * sizeof(int));
    printf("| %d %d %d %d\n", grown[0], grown[1], grown[2], memcmp(grown + 1, table, 8));
    free(grown);

    Node *list = NULL;
    for (int i = 1; i <= 4; i++) { Node *node = new Node{i * i, list}; list = node; }
    while (list) { Node *next = list->next; printf("%d ", list->value); delete list; list = next; }
    int number = fibonacci(15);
    printf("%d in %d calls, %d %s\n", number, calls, derived, names[2]);

    Pair pair = heavier(Pair{'p', 1.5}, 2);
    Bits bits; bits.number = 1.0f;
    int (*change)(int) = twice;
    int first = counter(10), second = counter(20);
    printf("%c %g %x %d %d %d\n", pair.tag, pair.weight, bits.word, change(21), first, second);

    for (int n = 2; n < 4; n++) {
        double row[n];
        for (int i = 0; i < n; i++) row[i] = sqrt(i + 1.0);
        printf("%.6f ", row[n - 1]);
    }
    unsigned wrapped = 0; wrapped--;
    float sum = 0;
    for (int i = 0; i < 1000; i++) sum += 0.1f;
    printf("%u %d %d %.9g %d\n", wrapped, -7 / 2, -7 % 2, sum, (signed char)200 + (short)70000 == 4408);

    for (int i = 0; i < 5; i++) {
        switch (i) {
            case 0: continue;
            case 1: putchar('a');
            case 2: putchar('b'); break;
            default: for (int j = 0; ; j++) { if (j == 1) continue; if (j == i) break; putchar('0' + j); }
        }
        putchar(' ');
    }
    puts("");

    for (int i = 4; i > 0; i--) printf("%d", i);
    for (int step = -1; step <= 2; step++) for (int i = 10; i < 5 + 5 * step; i += step) printf(" %d", i);
    puts("");

    FILE *file = fopen("numbers.txt", "w");
    fprintf(file, "3 items\n1.5 2.5\n4\n");
    fclose(file);
    file = fopen("numbers.txt", "r");
    char line[32];
    fputs(fgets(line, sizeof line, file), stdout);
    double value, total = 0;
    while (fscanf(file, "%lf", &value) == 1) total += value;
    fseek(file, 0, SEEK_END);
    long length = ftell(file);
    rewind(file);
    size_t got = fread(line, 2, 16, file);
    printf("%g %ld %zu %d %d\n", total, length, got, feof(file) != 0, fopen("absent/x", "r") == NULL);
    fclose(file);
}
