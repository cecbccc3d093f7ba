// C++ streams and durations.
#include <chrono>
#include <cmath>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <string>
using namespace std;

struct Point { int x, y; };
ostream &operator<<(ostream &out, const Point &p) { return out << '(' << p.x << ", " << p.y << ')'; }
enum Colour { red, green };

int main() {
    cout << 1.0 / 3 << ' ' << 1e6 << ' ' << 100000.0f << ' ' << 1e-5 << ' ' << true << ' ' << (short)-3 << ' '
         << (unsigned char)65 << ' ' << 3000000000u << ' ' << green << ' ' << Point{1, 2} << endl;
    cout << fixed << setprecision(2) << 2.675 << ' ' << scientific << 1234.5 << defaultfloat << ' ' << 1234.5 << '\n';
    cout << setw(6) << 42 << '|' << 42 << '|' << left << setw(6) << "ab" << '|' << right << setfill('0') << setw(4)
         << 7 << '|' << hex << 255 << ' ' << -1 << dec << ' ' << boolalpha << false << setprecision(6) << endl;
    cout << abs(-2.5) << ' ' << abs(-2) << ' ' << pow(2, 10) << ' ' << std::fabs(-1.5f) << ' ' << isnan(sqrt(-1.0))
         << ' ' << ceil(2.1) << ' ' << INFINITY << endl;

    cout.setf(ios::fixed, ios::floatfield);
    cout << 0.5 << defaultfloat << endl;

    ostringstream built;
    built << "n=" << setw(3) << 5 << ' ' << Point{3, 4};
    istringstream parts("12 2.5 word");
    int whole; double part; string word;
    parts >> whole >> part >> word;
    cout << built.str() << ' ' << whole + part << ' ' << word << ' ' << bool(parts >> whole) << endl;
    {
        ofstream out("lines.txt");
        out << "first line" << endl << 2 << '\n';
    }
    ifstream in("lines.txt"), absent("absent.txt");
    for (string line; getline(in, line);) cout << '[' << line << ']';
    cout << ' ' << absent.is_open() << ' ' << !absent << endl;

    chrono::microseconds brief(2500);
    chrono::duration<double, milli> exact = brief;
    chrono::duration<float> in_seconds = brief;
    auto start = chrono::steady_clock::now();
    auto end = chrono::steady_clock::now();
    cout << chrono::duration_cast<chrono::milliseconds>(brief).count() << ' ' << exact.count() << ' '
         << in_seconds.count() << ' ' << (brief + chrono::seconds(1)).count() << ' '
         << (chrono::duration<double>(end - start).count() >= 0) << endl;
}
