// Engines and distributions, with the values of libstdc++.
#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>

template <class G> void draw(G &engine) {
    std::uniform_int_distribution<int> die(1, 6), wide(-2000000000, 2000000000);
    std::uniform_int_distribution<long> huge(0, 1L << 40);
    std::uniform_real_distribution<float> single(-1.0f, 1.0f);
    std::uniform_real_distribution<> twofold(0, 10);
    std::normal_distribution<double> bell(5, 2);
    std::normal_distribution<float> narrow;
    std::bernoulli_distribution coin(0.3);
    for (int i = 0; i < 3; i++) {
        printf("%d ", die(engine));
        printf("%d ", wide(engine));
        printf("%ld ", huge(engine));
        printf("%.9g ", single(engine));
        printf("%.14g ", twofold(engine));
        printf("%.10g ", bell(engine));
        printf("%.4f ", narrow(engine));
        printf("%d\n", coin(engine));
    }
    int cards[8];
    for (int count = 7; count <= 8; count++) {
        std::iota(cards, cards + count, 0);
        std::shuffle(cards, cards + count, engine);
        for (int i = 0; i < count; i++) printf("%d", cards[i]);
        printf("\n");
    }
}

int main() {
    std::mt19937 twister(42), standard;
    std::default_random_engine plain;
    draw(twister);
    draw(plain);
    standard.discard(9999);
    printf("%lu\n", (unsigned long)standard());
}
