// std::vector, std::array, std::string and the algorithms.
#include <algorithm>
#include <array>
#include <functional>
#include <iostream>
#include <limits>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

template <class C> void show(const char *title, const C &all) {
    std::cout << title << ":";
    for (const auto &each : all) std::cout << ' ' << each;
    std::cout << '\n';
}

std::vector<int> squares(int n) {
    std::vector<int> all;
    for (int i = 0; i < n; i++) all.push_back(i * i);
    return all;
}

struct Point { int x, y; };

int main() {
    std::vector<int> v = {5, 3, 9, 1, 3}, copy = v, zeros(3), sevens(2, 7);
    std::sort(v.begin(), v.end());
    show("sorted", v);
    std::sort(copy.begin(), copy.end(), std::greater<int>());
    show("falling", copy);
    v.erase(std::unique(v.begin(), v.end()), v.end());
    v.insert(v.begin() + 1, 2);
    v.insert(v.end(), sevens.begin(), sevens.end());
    v.pop_back();
    std::reverse(v.begin(), v.end());
    show("edited", v);
    std::sort(v.rbegin(), v.rend());
    int *held = zeros.data();
    std::swap(zeros, sevens);
    std::cout << (held == sevens.data()) << sevens.size() << '\n';
    zeros = squares(6);
    zeros.resize(8, -1);
    show("squares", zeros);
    std::cout << *std::max_element(v.begin(), v.end()) << ' ' << std::min_element(v.begin(), v.end()) - v.begin()
              << ' ' << std::accumulate(v.begin(), v.end(), 0.5) << ' ' << std::count(copy.begin(), copy.end(), 3)
              << ' ' << (v == copy) << ' ' << std::max(2, 3) << ' ' << std::min({4, 2, 8}) << std::endl;

    int raw[6], step = 0;
    std::iota(raw, raw + 6, 1);
    std::partial_sum(std::begin(raw), std::end(raw), raw);
    show("sums", raw);
    std::vector<float> halves(6);
    std::transform(raw, raw + 6, halves.begin(), [](int n) { return n / 2.0f; });
    show("halves", halves);
    std::generate(raw, raw + 6, [&] { return step += 3; });
    std::exclusive_scan(raw, raw + 6, raw, 100);
    std::vector<int> even;
    std::copy_if(raw, raw + 6, std::back_inserter(even), [](int n) { return n % 2 == 0; });
    show("even", even);
    std::cout << std::lower_bound(raw, raw + 6, 110) - raw << ' ' << std::is_sorted(raw, raw + 6) << ' '
              << std::equal(raw, raw + 2, even.begin()) << ' '
              << std::accumulate(raw, raw + 2, 1, std::multiplies<int>()) << '\n';

    std::vector<std::vector<int>> grid(2, std::vector<int>(3, 1));
    grid[1][2] = 4;
    grid.push_back(squares(3));
    for (auto &row : grid) show("row", row);
    std::vector<Point> points = {{2, 1}, {1, 2}, {2, 0}};
    std::stable_sort(points.begin(), points.end(), [](const Point &a, const Point &b) { return a.x < b.x; });
    for (Point p : points) std::cout << p.x << p.y << ' ';
    std::vector<std::pair<int, float>> pairs;
    pairs.push_back(std::make_pair(2, 0.5f));
    pairs.emplace_back(1, 1.5f);
    std::sort(pairs.begin(), pairs.end());
    std::array<int, 3> three = {7, 8, 9};
    std::swap(three[0], three[2]);
    std::cout << pairs.front().second << ' ' << three.front() << three.size() << '\n';

    std::string s = "grid";
    s += '-';
    s = "a " + s + "stride " + std::to_string(42) + " " + std::to_string(0.5);
    std::vector<std::string> words = {"pear", "fig", s.substr(2, 4)};
    std::sort(words.begin(), words.end());
    show("words", words);
    std::cout << s << ' ' << s.size() << ' ' << s.find("stride") << ' ' << (s.find('z') == std::string::npos) << ' '
              << (words[0] == "fig") << ' ' << std::stoi("12") + std::stof("0.5") << ' ' << std::string(3, '=') << '\n';
    std::cout << std::numeric_limits<int>::max() << ' ' << std::numeric_limits<float>::lowest() << ' '
              << std::numeric_limits<double>::epsilon() << '\n';
}
