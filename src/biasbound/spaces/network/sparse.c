/* Float32 Adam training of a ReLU network on one core, skipping the products with zero.
 *
 * Most ReLU outputs are zero, so each layer lists its non-zero inputs, and all three products of a
 * step run over those lists. The weight gradient never reaches memory: Adam uses it in registers.
 *
 * Adam moves a weight even when its gradient is zero, but that motion shrinks by beta1 each step.
 * A unit that has been off for SLEEP_AFTER steps falls asleep: its weights are no longer updated,
 * though its output is still computed, and it wakes in the step in which it fires. Units are
 * reordered so that those awake come first. In the first layer, a sleeper that has met every
 * training point without firing never will, and is no longer computed.
 *
 * Where few of a batch's inputs are zero, the first layer goes without lists, which would only
 * crowd the caches. Its sums have the same terms in the same order, and so round the same.
 */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SLEEP_AFTER 200  /* 0.9^200 < 1e-9: the motion left is under 1e-7 learning rates */
#define REBASE_EVERY 512 /* steps between true decays of the second moment; see Network.decay */
#ifndef DENSE_SHARE
#define DENSE_SHARE 0.3  /* of non-zero inputs, above which lists cost more than they save */
#endif
#define BLOCK_ROWS 128   /* of a panel of weights: few enough to stay in the L1 cache */
#define ROWS_AHEAD 8     /* how early the backward pass asks for a row's weights and moments */
#define HUGE_PAGE (2 << 20)

#ifdef __AVX__
#include <immintrin.h>
#endif
#ifndef LANES /* floats in a vector. 4, 8 and 16 each build for any processor. */
#ifdef __AVX512F__
#define LANES 16
#elif defined __AVX__
#define LANES 8
#else
#define LANES 4
#endif
#endif
/* PANEL units are computed together: enough vectors to hide the latency of a multiply-add, and few
 * enough for a batch of their deltas to fit the L1 cache. A Mask has a bit for each. */
#define PANEL 32
typedef uint32_t Mask;
/* With 16 lanes a panel is only two vectors, so more is done at once, as the registers allow. */
#define GROUP (LANES == 16 ? 4 : 2)    /* points that share each weight that is loaded */
#define TOGETHER (LANES == 16 ? 4 : 1) /* terms of the backward pass */
#define SPAN (LANES == 16 ? 2 : 1)     /* panels of the backward pass */
#define VECTORS (PANEL / LANES)
#define EACH(k) for (int k = 0; k < VECTORS; k++)
#define EACH_IN_GROUP(g) for (int g = 0; g < GROUP; g++)
#define GROUPS(count) (((count) + GROUP - 1) / GROUP)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define SUM_LANES MIN(LANES, 8) /* of a sum over units, so that 16 lanes round as 8 do */
#define PARTS (LANES / SUM_LANES)
#define SWAP(a, b) do { __typeof__(a) held = a; a = b; b = held; } while (0)

typedef float Vector __attribute__((vector_size(4 * LANES), may_alias));
typedef float Partial __attribute__((vector_size(4 * SUM_LANES), may_alias));
typedef int32_t Flags __attribute__((vector_size(4 * LANES)));
typedef uint32_t Words __attribute__((vector_size(4 * LANES), may_alias));
typedef struct { int32_t input; float values[GROUP]; } GroupTerm; /* an input of a group */
typedef struct { int32_t offset; float value; } Term; /* an input of point offset / PANEL */
typedef struct { float mean_rate, square_rate, step_size, root_scale, epsilon; } Adam;

typedef struct {
    int awake, alive, units, panels; /* awake <= alive <= units */
    int rows;                       /* units of the layer below, then the bias as an input of 1 */
    float *weights, *mean, *square; /* [panel][row][PANEL] */
    float *values;                  /* [panel][point][PANEL]: outputs, then dloss/doutput */
    int32_t *name;                  /* each unit's original position */
    int64_t *last_fired;
    GroupTerm *by_group;            /* the non-zero inputs of each group of points */
    size_t *group_start;
} Layer;

typedef struct {
    int depth, batch, points; /* `points` is `batch` rounded up to whole groups */
    int dense;                /* whether this batch's inputs go without lists */
    int64_t steps;
    int64_t n_train, unseen, round_start, *last_seen; /* a round ends when all points are seen */
    double learning_rate, beta1, beta2, epsilon;
    double decay;     /* the second moment is decay * square, so it decays in sleepers too */
    Term *by_row;     /* the non-zero inputs of the layer in hand, row after row */
    int32_t *row_length;
    uint32_t (*marks)[PANEL]; /* of the panel in hand; see mark_points */
    Partial *partials; /* for each term of a layer, its derivative as a sum not yet finished */
    double products;  /* multiply-adds carried out so far, for the benchmark */
    char *memory;
    size_t used;
    Layer layers[];   /* layer 0 only holds the inputs */
} Network;

#if LANES == 16 && defined __AVX512F__
static inline Vector root(Vector x) { return _mm512_sqrt_ps(x); }
static inline Mask bits(Flags x) { return _mm512_test_epi32_mask((__m512i)x, (__m512i)x); }
static inline Vector in_register(Vector x) { __asm__("" : "+v"(x)); return x; } /* load it once */
#elif LANES == 8 && defined __AVX__
static inline Vector root(Vector x) { return _mm256_sqrt_ps(x); }
static inline Mask bits(Flags x) { return _mm256_movemask_ps((Vector)x); }
static inline Vector in_register(Vector x) { __asm__("" : "+x"(x)); return x; }
#elif LANES == 4
static inline Vector root(Vector x) {
    return (Vector){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
}
static inline Mask bits(Flags x) { return (x[0] & 1) | (x[1] & 2) | (x[2] & 4) | (x[3] & 8); }
static inline Vector in_register(Vector x) { return x; }
#else
static inline Vector root(Vector x) {
    for (int lane = 0; lane < LANES; lane++) x[lane] = sqrtf(x[lane]);
    return x;
}
static inline Mask bits(Flags x) {
    Mask mask = 0;
    for (int lane = 0; lane < LANES; lane++) mask |= x[lane] & 1 << lane;
    return mask;
}
static inline Vector in_register(Vector x) { return x; }
#endif

static inline float total(Partial x) {
#if SUM_LANES == 8 && defined __AVX__
    __m128 half = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
#else
    for (int half = SUM_LANES / 2; half; half /= 2)
        for (int lane = 0; lane < half; lane++) x[lane] += x[half + lane];
    return x[0];
#endif
}

/* Of a vector that is both in a register and in memory. A load is cheaper than a shuffle. */
static inline Partial part(Vector held, const Vector *stored, int index) {
    return index ? ((const Partial *)stored)[index]
                 : (union { Vector whole; Partial first; }){held}.first;
}

/* On the bits: cheaper than a float comparison, and counting -0 does no harm. */
static inline int nonzero(float x) { return (union { float real; uint32_t bits; }){x}.bits != 0; }

static inline size_t cell(size_t rows, size_t row, size_t unit) {
    return (unit / PANEL * rows + row) * PANEL + unit % PANEL;
}

static inline Vector *panel_row(float *array, size_t rows, size_t row, size_t panel) {
    return (Vector *)array + (panel * rows + row) * VECTORS;
}

static inline int unlisted(const Network *net, const Layer *layer) {
    return net->dense && layer == net->layers + 1;
}

/* How many units of the layer below go through the lists. The bias always does. */
static inline int listed(const Network *net, const Layer *layer) {
    return unlisted(net, layer) ? 0 : layer[-1].awake;
}

/* Adds a row of a panel to each of GROUP sums, times x[0], x[apart], x[2 * apart] and so on. */
static inline __attribute__((always_inline)) void
add_row(Vector sums[GROUP][VECTORS], const Vector *row, const float *x, int apart) {
    EACH(k) {
        const Vector loaded = in_register(row[k]);
        EACH_IN_GROUP(g) sums[g][k] += x[g * apart] * loaded;
    }
}

/* The same for `count` successive rows, between which x moves on by `stride`. */
static inline __attribute__((always_inline)) void
add_rows(Vector sums[GROUP][VECTORS], const Vector *row, int count, const float *x, int stride,
         int apart) {
#pragma GCC unroll 2
    for (const Vector *end = row + count * VECTORS; row < end; row += VECTORS, x += stride)
        add_row(sums, row, x, apart);
}

/* Lists the non-zero inputs of `layer`. NaN counts as non-zero, so that divergence shows. */
static void list_inputs(const Network *net, Layer *layer, int count) {
    const Layer *below = layer - 1;
    const size_t points = net->points;
    GroupTerm *term = layer->by_group;
    for (int point = 0; point < count; point += GROUP) {
        for (int panel = 0; panel * PANEL < listed(net, layer); panel++) {
            const Vector *group = panel_row(below->values, points, point, panel);
            const float *value = (const float *)group;
            Mask active = 0;
            EACH(k) {
                Flags on = {0};
                EACH_IN_GROUP(g) on |= group[g * VECTORS + k] != 0;
                active |= bits(on) << (k * LANES);
            }
            /* A panel's padding holds zeros, until an infinite input makes them NaN. */
            active &= (Mask)-1 >> (PANEL - MIN(below->awake - panel * PANEL, PANEL));
            for (; active; active &= active - 1, term++) {
                int unit = __builtin_ctz(active);
                term->input = panel * PANEL + unit;
                EACH_IN_GROUP(g) term->values[g] = value[g * PANEL + unit];
            }
        }
        term->input = below->units;
        EACH_IN_GROUP(g) term->values[g] = point + g < count;
        layer->group_start[point / GROUP + 1] = ++term - layer->by_group;
    }
}

/* Sets bit b of marks[w][unit] where point 32 w + b is not zero, in an even number of words. */
static void mark_points(uint32_t (*marks)[PANEL], const Vector *panel, int count) {
    for (int word = 0; word < (count + 63) / 64 * 2; word++) {
        Words found[VECTORS] = {0};
        for (int point = MIN(32 * word + 32, count) - 1; point >= 32 * word; point--)
            EACH(k) found[k] = (found[k] << 1) - (Words)(panel[point * VECTORS + k] != 0);
        memcpy(marks[word], found, sizeof found);
    }
}

/* The non-zero inputs of `layer` ordered by row, for the backward pass. Returns their number. */
static size_t list_by_row(const Network *net, const Layer *layer, int count) {
    const Layer *below = layer - 1;
    uint32_t (*marks)[PANEL] = net->marks;
    Term *term = net->by_row;
    for (int unit = 0, units = listed(net, layer); unit < units; unit++) {
        const float *values = below->values + cell(net->points, 0, unit);
        const Term *first = term;
        if (unit % PANEL == 0) mark_points(marks, (const Vector *)values, count);
        for (int word = 0; 32 * word < count; word += 2) {
            uint64_t left = (uint64_t)marks[word + 1][unit % PANEL] << 32;
            for (left |= marks[word][unit % PANEL]; left; left &= left - 1) {
                const int offset = (32 * word + __builtin_ctzll(left)) * PANEL;
                *term++ = (Term){offset, values[offset]};
            }
        }
        net->row_length[unit] = term - first;
    }
    for (int point = 0; point < count; point++) *term++ = (Term){point * PANEL, 1};
    net->row_length[below->units] = count;
    return term - net->by_row;
}

/* Leaves the first layer's sums in its values, for `forward` to finish. */
static void forward_unlisted(Network *net, int count) {
    const Layer *input = net->layers, *layer = input + 1;
    const int points = net->points, panels = (layer->alive + PANEL - 1) / PANEL;
    memset(layer->values, 0, sizeof(float) * panels * points * PANEL);
    net->products += (double)GROUPS(count) * GROUP * input->units * panels * PANEL;
    for (int start = 0; start < input->units; start += BLOCK_ROWS)
        for (int panel = 0; panel < panels; panel++) {
            const int stop = MIN(start + BLOCK_ROWS, input->units);
            const char *next = (char *)panel_row(layer->weights, layer->rows, start, panel + 1);
            for (int point = 0; point < count; point += GROUP) {
                for (int line = 0; line < GROUP * PANEL / 16; line++, next += 64)
                    __builtin_prefetch(next, 0, 2);
                Vector *out = panel_row(layer->values, points, point, panel);
                Vector sums[GROUP][VECTORS];
                EACH_IN_GROUP(g) EACH(k) sums[g][k] = out[g * VECTORS + k];
                for (int row = start; row < stop; row += PANEL)
                    add_rows(sums, panel_row(layer->weights, layer->rows, row, panel),
                             MIN(stop - row, PANEL), input->values + cell(points, point, row), 1,
                             PANEL);
                EACH_IN_GROUP(g) EACH(k) out[g * VECTORS + k] = sums[g][k];
            }
        }
}

/* Inlined into `step`, it makes training with AVX2 about 5% slower. */
static __attribute__((noinline)) void forward(Network *net, Layer *layer, int count, int rectify) {
    const size_t *start = layer->group_start;
    const int groups = GROUPS(count), begun = unlisted(net, layer);
    const int ahead = listed(net, layer) * (PANEL / 16) / groups + 1; /* cache lines a group */
    if (begun) forward_unlisted(net, count);
    for (int panel = 0; panel * PANEL < layer->alive; panel++) {
        net->products += (double)start[groups] * GROUP * PANEL;
        const Vector *weights = panel_row(layer->weights, layer->rows, 0, panel);
        const char *next_panel = (const char *)(weights + (size_t)layer->rows * VECTORS);
        Vector *out = panel_row(layer->values, net->points, 0, panel);
        Flags fired[VECTORS] = {0};
        for (int group = 0; group < groups; group++, out += GROUP * VECTORS) {
            for (int line = 0; line < ahead; line++, next_panel += 64)
                __builtin_prefetch(next_panel, 0, 2);
            Vector sums[GROUP][VECTORS];
            EACH_IN_GROUP(g) EACH(k) sums[g][k] = begun ? out[g * VECTORS + k] : (Vector){0};
            const GroupTerm *term = layer->by_group + start[group];
            for (const GroupTerm *end = layer->by_group + start[group + 1]; term < end; term++)
                add_row(sums, weights + (size_t)term->input * VECTORS, term->values, 1);
            EACH_IN_GROUP(g) EACH(k) {
                const Flags on = ~(sums[g][k] <= 0);
                out[g * VECTORS + k] = rectify ? (Vector)((Flags)sums[g][k] & on) : sums[g][k];
                fired[k] |= on;
            }
        }
        Mask active = 0;
        EACH(k) active |= bits(fired[k]) << (k * LANES);
        for (; active; active &= active - 1)
            layer->last_fired[panel * PANEL + __builtin_ctz(active)] = net->steps;
    }
}

static void swap_units(const Network *net, Layer *layer, int a, int b) {
    const Layer *above = layer + 1;
    float *incoming[] = {layer->weights, layer->mean, layer->square};
    float *outgoing[] = {above->weights, above->mean, above->square};
    for (int i = 0; i < 3; i++) {
        for (int row = 0; row < layer->rows; row++)
            SWAP(incoming[i][cell(layer->rows, row, a)], incoming[i][cell(layer->rows, row, b)]);
        for (int unit = 0; unit < above->units; unit++)
            SWAP(outgoing[i][cell(above->rows, a, unit)], outgoing[i][cell(above->rows, b, unit)]);
    }
    for (int point = 0, points = net->points; point < points; point++)
        SWAP(layer->values[cell(points, point, a)], layer->values[cell(points, point, b)]);
    SWAP(layer->name[a], layer->name[b]);
    SWAP(layer->last_fired[a], layer->last_fired[b]);
}

static void wake_and_sleep(const Network *net, Layer *layer) {
    const Layer *above = layer + 1;
    for (int unit = layer->awake; unit < layer->alive; unit++)
        if (layer->last_fired[unit] == net->steps) swap_units(net, layer, unit, layer->awake++);
    for (int unit = layer->awake - 1; unit >= 0; unit--) {
        if (net->steps - layer->last_fired[unit] <= SLEEP_AFTER) continue;
        for (int row = 0; row < layer->rows; row++) layer->mean[cell(layer->rows, row, unit)] = 0;
        for (int to = 0; to < above->units; to++) above->mean[cell(above->rows, unit, to)] = 0;
        swap_units(net, layer, unit, --layer->awake);
    }
}

static void retire_sleepers(Network *net, const int64_t *batch, int count) {
    for (int point = 0; point < count; point++) {
        net->unseen -= net->last_seen[batch[point]] <= net->round_start;
        net->last_seen[batch[point]] = net->steps;
    }
    if (net->unseen) return;
    Layer *first = net->layers + 1;
    for (int unit = first->alive - 1; unit >= first->awake; unit--)
        if (first->last_fired[unit] + SLEEP_AFTER < net->round_start)
            swap_units(net, first, unit, --first->alive);
    net->unseen = net->n_train, net->round_start = net->steps;
}

static inline __attribute__((always_inline)) void
prefetch_rows(const Layer layer, size_t row, int count, size_t panel) {
    const size_t at = cell(layer.rows, row, panel * PANEL);
    for (int line = 0; line < count * PANEL; line += 16) {
        __builtin_prefetch(layer.weights + at + line);
        __builtin_prefetch(layer.mean + at + line);
        __builtin_prefetch(layer.square + at + line);
    }
}

/* Adam's step for one row of a panel. */
static inline __attribute__((always_inline)) void
move(const Layer layer, size_t row, size_t panel, const Vector *gradient, const Adam adam) {
    Vector *weight = panel_row(layer.weights, layer.rows, row, panel);
    Vector *mean = panel_row(layer.mean, layer.rows, row, panel);
    Vector *square = panel_row(layer.square, layer.rows, row, panel);
    EACH(k) {
        Vector m = mean[k] + adam.mean_rate * (gradient[k] - mean[k]);
        Vector v = square[k] + adam.square_rate * gradient[k] * gradient[k];
        mean[k] = m, square[k] = v;
        Vector spread = root(v) * adam.root_scale + adam.epsilon;
        weight[k] -= adam.step_size * m / spread;
    }
}

/* Moves the first layer's weights, GROUP rows at a time, and leaves its biases to `backward`. */
static void backward_unlisted(Network *net, int count, const Adam adam) {
    const Layer input = net->layers[0], layer = net->layers[1];
    for (int panel = 0; panel * PANEL < layer.awake; panel++) {
        const Vector *deltas = panel_row(layer.values, net->points, 0, panel);
        net->products += (double)count * input.units * PANEL;
        for (int row = 0; row < input.units; row += GROUP) {
            prefetch_rows(layer, row, GROUP, panel);
            Vector gradients[GROUP][VECTORS] = {0};
            add_rows(gradients, deltas, count, input.values + cell(net->points, 0, row), PANEL, 1);
            EACH_IN_GROUP(g)
                if (row + g < input.units) move(layer, row + g, panel, gradients[g], adam);
        }
    }
}

/* One row of weights in SPAN panels or fewer, while the backward pass is at it. */
typedef struct {
    const float *deltas[SPAN];
    Partial weight[SPAN][VECTORS * PARTS];
    Vector gradient[SPAN][VECTORS];
} Visit;

/* Adds `count` terms of one row to its gradient and, with `pass_down`, the row to their sums. */
static inline __attribute__((always_inline)) void
add_terms(Visit *visit, const int span, Partial *partial, const Term *term, const int count,
          const int pass_down) {
    Partial sums[TOGETHER];
    for (int t = 0; t < count; t++) sums[t] = pass_down ? partial[t] : (Partial){0};
#pragma GCC unroll 2
    for (int s = 0; s < span; s++)
        EACH(k)
            for (int t = 0; t < count; t++) {
                const Vector *stored = (const Vector *)(visit->deltas[s] + term[t].offset) + k;
                const Vector delta = in_register(*stored);
                visit->gradient[s][k] += term[t].value * delta;
                for (int p = 0; p < PARTS; p++)
                    sums[t] += visit->weight[s][k * PARTS + p] * part(delta, stored, p);
            }
    for (int t = 0; pass_down && t < count; t++) partial[t] = sums[t];
}

/* One visit to each waking weight of `span` panels: it passes derivatives down, gets its gradient,
 * and moves. `layer` is a copy, which no store to a weight can be taken to change. */
static inline __attribute__((always_inline)) void
visit_rows(const Network *net, const Layer layer, size_t awake, int panel, const int span,
           const Adam adam, const int pass_down) {
    const int32_t *length = net->row_length;
    const Term *term = net->by_row;
    Partial *partial = net->partials;
    Visit visit;
    for (int s = 0; s < span; s++)
        visit.deltas[s] = (const float *)panel_row(layer.values, net->points, 0, panel + s);
    for (size_t place = 0; place <= awake; place++) {
        const size_t row = place < awake ? place : (size_t)layer.rows - 1;
        const Term *end = term + length[row];
#pragma GCC unroll 2
        for (int s = 0; s < span; s++) {
            const Partial *stored = (Partial *)panel_row(layer.weights, layer.rows, row, panel + s);
            for (int k = 0; k < VECTORS * PARTS; k++) visit.weight[s][k] = stored[k];
            EACH(k) visit.gradient[s][k] = (Vector){0};
            prefetch_rows(layer, row + ROWS_AHEAD, 1, panel + s);
        }
        for (; end - term >= TOGETHER; term += TOGETHER, partial += pass_down * TOGETHER)
            add_terms(&visit, span, partial, term, TOGETHER, pass_down);
        for (; TOGETHER > 1 && term < end; term++, partial += pass_down)
            add_terms(&visit, span, partial, term, 1, pass_down);
#pragma GCC unroll 2
        for (int s = 0; s < span; s++) move(layer, row, panel + s, visit.gradient[s], adam);
    }
}

static inline __attribute__((always_inline)) void
backward(Network *net, Layer *layer, int count, const Adam adam, const int pass_down) {
    const Layer *below = layer - 1;
    const size_t awake = listed(net, layer), terms = list_by_row(net, layer, count);
    const int32_t *length = net->row_length;
    const int panels = (layer->awake + PANEL - 1) / PANEL;
    net->products += (1.0 + pass_down) * terms * panels * PANEL;
    if (pass_down) memset(net->partials, 0, terms * sizeof(Partial));
    int panel = 0;
    for (; panel + SPAN <= panels; panel += SPAN)
        visit_rows(net, *layer, awake, panel, SPAN, adam, pass_down);
    for (; SPAN > 1 && panel < panels; panel++)
        visit_rows(net, *layer, awake, panel, 1, adam, pass_down);
    if (!pass_down) return;
    const Partial *partial = net->partials; /* a unit that was off keeps its 0 as its derivative */
    const Term *term = net->by_row;
    for (size_t unit = 0; unit < awake; unit++) {
        float *deltas = below->values + cell(net->points, 0, unit);
        for (const Term *end = term + length[unit]; term < end; term++)
            deltas[term->offset] = total(*partial++);
    }
}

static void step(Network *net, const float *x, const float *y, const int64_t *batch, int count) {
    Layer *input = net->layers, *output = input + net->depth;
    net->steps++;
    for (int point = 0; point < GROUPS(count) * GROUP; point++)
        for (int unit = 0; unit < input->units; unit += PANEL) {
            float *to = input->values + cell(net->points, point, unit);
            size_t size = sizeof(float) * MIN(input->units - unit, PANEL);
            if (point < count) memcpy(to, x + batch[point] * input->units + unit, size);
            else memset(to, 0, size); /* fills the last group */
        }
    size_t inputs_on = 0;
    for (int point = 0; point < count; point++)
        for (int unit = 0; unit < input->units; unit++)
            inputs_on += nonzero(x[batch[point] * input->units + unit]);
    net->dense = inputs_on > DENSE_SHARE * count * input->units;
    for (Layer *layer = input + 1; layer <= output; layer++) {
        list_inputs(net, layer, count);
        forward(net, layer, count, layer < output);
        if (layer < output) wake_and_sleep(net, layer);
    }
    const float slope = 2.0 / count / output->units;
    for (int point = 0; point < count; point++)
        for (int unit = 0; unit < output->units; unit++) {
            float *value = output->values + cell(net->points, point, unit);
            *value = slope * (*value - y[batch[point] * output->units + unit]);
        }
    net->decay *= net->beta2;
    const Adam adam = {
        .mean_rate = 1 - net->beta1,
        .square_rate = (1 - net->beta2) / net->decay,
        .step_size = net->learning_rate / (1 - pow(net->beta1, net->steps)),
        .root_scale = sqrt(net->decay / (1 - pow(net->beta2, net->steps))),
        .epsilon = net->epsilon,
    };
    for (Layer *layer = output; layer > input + 1; layer--) backward(net, layer, count, adam, 1);
    if (net->dense) backward_unlisted(net, count, adam);
    backward(net, input + 1, count, adam, 0);
    retire_sleepers(net, batch, count);
    if (net->steps % REBASE_EVERY) return;
    for (Layer *layer = input + 1; layer <= output; layer++)
        for (size_t i = 0; i < (size_t)layer->panels * PANEL * layer->rows; i++)
            layer->square[i] *= (float)net->decay;
    net->decay = 1;
}

/* Takes a step for each successive batch of `order`, which indexes the rows of x and y. */
void train(Network *net, const float *x, const float *y, const int64_t *order, int64_t count) {
    for (int64_t done = 0; done < count; done += net->batch)
        step(net, x, y, order + done, MIN(count - done, net->batch));
}

/* Copies a layer's weights, in torch's layout and the units' original order, in or out. */
void exchange(Network *net, int index, float *weight, float *bias, int outwards) {
    const Layer *layer = net->layers + index + 1, *below = layer - 1;
    for (int row = 0; row < layer->rows; row++)
        for (int unit = 0; unit < layer->units; unit++) {
            size_t name = layer->name[unit];
            float *ours = layer->weights + cell(layer->rows, row, unit);
            float *theirs = row < below->units ? weight + name * below->units + below->name[row]
                                               : bias + name;
            if (outwards) *theirs = *ours;
            else *ours = *theirs;
        }
}

static void *take(Network *net, size_t count, size_t size) {
    size_t start = net->used;
    net->used += (count * size + 63) / 64 * 64 + 192; /* the gap spreads arrays over cache sets */
    return net->memory ? net->memory + start : NULL;
}

static void lay_out(Network *net, const int32_t *sizes) {
    size_t points = net->points, most_rows = 0, most_hidden_rows = 0;
    for (int index = 0; index <= net->depth; index++) {
        Layer *layer = net->layers + index;
        layer->awake = layer->alive = layer->units = sizes[index];
        layer->panels = (layer->units + PANEL - 1) / PANEL;
        layer->rows = index ? sizes[index - 1] + 1 : 0;
        size_t rows = layer->rows, columns = (size_t)layer->panels * PANEL;
        if (rows > most_rows) most_rows = rows;
        if (index > 1 && rows > most_hidden_rows) most_hidden_rows = rows;
        layer->weights = take(net, rows * columns, sizeof(float));
        layer->mean = take(net, rows * columns, sizeof(float));
        layer->square = take(net, rows * columns, sizeof(float));
        layer->values = take(net, points * columns, sizeof(float));
        layer->name = take(net, columns, sizeof(int32_t));
        layer->last_fired = take(net, columns, sizeof(int64_t));
        layer->by_group = take(net, rows * points / GROUP, sizeof(GroupTerm));
        layer->group_start = take(net, points / GROUP + 1, sizeof(size_t));
        for (int unit = 0; net->memory && unit < layer->units; unit++) layer->name[unit] = unit;
    }
    net->last_seen = take(net, net->n_train, sizeof(int64_t));
    net->by_row = take(net, most_rows * points, sizeof(Term));
    net->row_length = take(net, most_rows, sizeof(int32_t));
    net->marks = take(net, points / 32 + 2, sizeof *net->marks);
    net->partials = take(net, most_hidden_rows * points, sizeof(Partial));
}

/* A network with zero weights and `depth + 1` sizes, or NULL if memory is short. */
Network *create(int depth, const int32_t *sizes, int batch, int64_t n_train, double learning_rate,
                double beta1, double beta2, double epsilon) {
    Network *net = calloc(1, sizeof(Network) + (depth + 1) * sizeof(Layer));
    if (!net) return NULL;
    *net = (Network){
        .depth = depth, .batch = batch, .points = GROUPS(batch) * GROUP,
        .n_train = n_train, .unseen = n_train, .decay = 1,
        .learning_rate = learning_rate, .beta1 = beta1, .beta2 = beta2, .epsilon = epsilon,
    };
    lay_out(net, sizes); /* only measures, since there is no memory yet */
    net->used += HUGE_PAGE - net->used % HUGE_PAGE;
    if (!(net->memory = aligned_alloc(HUGE_PAGE, net->used))) return free(net), NULL;
#ifdef MADV_HUGEPAGE
    madvise(net->memory, net->used, MADV_HUGEPAGE);
#endif
    memset(net->memory, 0, net->used);
    net->used = 0;
    lay_out(net, sizes);
    return net;
}

double products(const Network *net) { return net->products; }

void destroy(Network *net) {
    free(net->memory);
    free(net);
}
