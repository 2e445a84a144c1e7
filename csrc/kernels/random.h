/* Random numbers from a counter. The kernels and the cpu device both compile this file, so that a
 * seed gives one stream everywhere. */

/* The first half of Philox4x32-10, from Salmon and others, "Parallel Random Numbers: As Easy as
 * 1, 2, 3". */
INLINE u64 draw_bits(u64 counter, u64 key)
{
    u32 words[4] = {(u32)counter, (u32)(counter >> 32), 0, 0};
    UNROLL
    for (u32 round = 0; round < 10; round++) {
        const u64 first = (u64)0xd2511f53u * words[0], second = (u64)0xcd9e8d57u * words[2];
        words[0] = (u32)(second >> 32) ^ words[1] ^ ((u32)key + round * 0x9e3779b9u);
        words[1] = (u32)second;
        words[2] = (u32)(first >> 32) ^ words[3] ^ ((u32)(key >> 32) + round * 0xbb67ae85u);
        words[3] = (u32)first;
    }
    return (u64)words[1] << 32 | words[0];
}

/* The upper half of a * b, which scales random bits to a range. */
INLINE u64 draw_scaled(u64 a, u64 b)
{
    const u64 middle = (a >> 32) * (u32)b + ((u64)(u32)a * (u32)b >> 32),
              other = (u32)a * (b >> 32) + (u32)middle;
    return (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32);
}

/* Where a permutation of [0, n), chosen by the key, sends a position. It is a Feistel network on
 * the position's row and column in a near-square table. What lands past n is sent through again. */
INLINE u64 draw_shuffled(u64 position, u64 key, u64 n)
{
    if (position >= n) /* a lane past the end, whose walk might never come back */
        return 0;
    u32 bits = 1;
    while (n >> 2 * bits > 1)
        bits++;
    const u32 rows = (u32)((n - 1) >> bits) + 1, mask = (1u << bits) - 1;
    u32 row = (u32)(position >> bits), column = (u32)position & mask;
    do {
        for (u32 round = 0; round < 16; round++) {
            u32 mixed = ((round % 2 ? column : row) + (u32)key + round * 0x9e3779b9u) * 0x85ebca6bu;
            mixed = (mixed ^ mixed >> 15 ^ (u32)(key >> 32)) * 0xc2b2ae35u;
            mixed = (mixed ^ mixed >> 13) * 0x27d4eb2fu;
            if (round % 2) {
                row += (u32)((u64)mixed * rows >> 32);
                row -= row < rows ? 0 : rows;
            } else {
                column = (column + (mixed >> (32 - bits))) & mask;
            }
        }
        position = (u64)row << bits | column;
    } while (position >= n);
    return position;
}

#if HAS_FLOAT64
/* A method that rejects needs any number of draws, so an item's bits start a stream of its own.
 * That is SplitMix64, from Steele and others, "Fast Splittable Pseudorandom Number Generators". */
typedef struct {
    u64 state, bits;
} draw_stream;

/* In (0, 1). A stream's first draw is the bits that it started from. */
INLINE double draw_uniform(draw_stream *stream)
{
    const double uniform = ((double)(stream->bits >> 12) + 0.5) * 0x1p-52;
    u64 bits = stream->state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    stream->bits = bits ^ bits >> 31;
    return uniform;
}

/* Box and Muller's method. */
INLINE double draw_next_normal(draw_stream *stream)
{
    const double radius = sqrt(-2 * log(draw_uniform(stream)));
    return radius * cospi(2 * draw_uniform(stream));
}

INLINE double draw_normal(u64 bits)
{
    draw_stream stream = {bits, bits};
    return draw_next_normal(&stream);
}

/* Marsaglia and Tsang, "A Simple Method for Generating Gamma Variables". A whole warp waits for any
 * thread that takes the logarithms, so the first test is tighter than theirs: it bounds the
 * remainder of the series for log(root). */
CALLED double draw_gamma(u64 bits, double shape)
{
    draw_stream stream = {bits, bits};
    if (!(shape > 0 && shape < INFINITY))
        return shape;
    const double boost = shape < 1 ? exp(log(draw_uniform(&stream)) / shape) : 1;
    const double centre = (shape < 1 ? shape + 1 : shape) - 1.0 / 3, spread = rsqrt(9 * centre);
    for (;;) {
        const double normal = draw_next_normal(&stream), square = normal * normal;
        const double root = 1 + normal * spread, cube = root * root * root;
        const double uniform = draw_uniform(&stream);
        if (square * square < (1 - uniform) * 108 * centre * fmin(root, 1.0) ||
            (root > 0 && log(uniform) < square / 2 + centre * (1 - cube + log(cube))))
            return boost * centre * cube;
    }
}

/* Inversion, where the chance of k + 1 is that of k times (factor - k * decline) / (k + 1). Both
 * sides are kept times k!, which spares the divisions. The mean must be below 10. */
INLINE double draw_count(double uniform, double chance_of_none, double factor, double decline)
{
    double count = 0;
    for (double chance = chance_of_none; uniform > chance && count < 64; factor -= decline) {
        uniform = (uniform - chance) * ++count;
        chance *= factor;
    }
    return count;
}

/* Small means by inversion; others by Hörmann's PTRS, from "The transformed rejection method for
 * generating Poisson random variables". */
CALLED double draw_poisson(u64 bits, double mean)
{
    draw_stream stream = {bits, bits};
    if (!(mean >= 10))
        return draw_count(draw_uniform(&stream), exp(-mean), mean, 0);
    const double b = 0.931 + 2.53 * sqrt(mean), a = -0.059 + 0.02483 * b;
    for (;;) {
        const double u = draw_uniform(&stream) - 0.5, v = draw_uniform(&stream),
                     edge = 0.5 - fabs(u);
        const double count = floor((2 * a / edge + b) * u + mean + 0.43);
        if (edge >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2))
            return count;
        const double bound = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b);
        if (count >= 0 && (edge >= 0.013 || v <= edge) &&
            log(bound) <= count * log(mean) - mean - lgamma(count + 1))
            return count;
    }
}

/* Likewise, with BTRS from Hörmann's "The generation of binomial random variates". */
CALLED double draw_binomial(u64 bits, double trials, double probability)
{
    draw_stream stream = {bits, bits};
    const double p = probability > 0.5 ? 1 - probability : probability, odds = p / (1 - p);
    double count;
    if (!(trials * p >= 10)) {
        const double chance_of_none = exp(trials * log1p(-p));
        count =
            fmin(draw_count(draw_uniform(&stream), chance_of_none, odds * trials, odds), trials);
    } else {
        const double spread = sqrt(trials * p * (1 - p)), b = 1.15 + 2.53 * spread;
        const double a = -0.0873 + 0.0248 * b + 0.01 * p, mode = floor((trials + 1) * p);
        for (;;) {
            const double u = draw_uniform(&stream) - 0.5, v = draw_uniform(&stream),
                         edge = 0.5 - fabs(u);
            count = floor((2 * a / edge + b) * u + trials * p + 0.5);
            if (count < 0 || count > trials)
                continue;
            if ((edge >= 0.07 && v <= 0.92 - 4.2 / b) ||
                log(v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b)) <=
                    lgamma(mode + 1) + lgamma(trials - mode + 1) - lgamma(count + 1) -
                        lgamma(trials - count + 1) + (count - mode) * log(odds))
                break;
        }
    }
    return probability > 0.5 ? trials - count : count;
}
#endif
