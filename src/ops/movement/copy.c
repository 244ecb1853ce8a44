#include "ops/movement/copy.h"

#include <stdlib.h>

/* Contiguous runs up to this length are cells; longer ones can be cut between threads. */
enum { MAX_CELL_BYTES = 4096 };

typedef struct {
    CopyAxis items[GE_MAX_RANK];
    int count;
} Axes;

/* Innermost first, without axes of one element, and with those merged that are one axis in the source. */
static Axes merged_axes(const GEShape *shape, const int64_t *strides, ptrdiff_t size) {
    Axes axes = {0};
    ptrdiff_t to_stride = size;
    for (int i = shape->rank - 1; i >= 0; i--) {
        if (shape->dims[i] == 1) continue;
        CopyAxis axis = {(size_t)shape->dims[i], strides[i] * size, to_stride};
        to_stride *= shape->dims[i];
        CopyAxis *inner = &axes.items[MAX(axes.count - 1, 0)];
        if (axes.count && axis.from == inner->from * (ptrdiff_t)inner->count)
            inner->count *= axis.count;
        else
            axes.items[axes.count++] = axis;
    }
    return axes;
}

static CopyAxis take_axis(Axes *axes, int position) {
    if (position >= axes->count) return (CopyAxis){1, 0, 0};
    CopyAxis taken = axes->items[position];
    axes->count--;
    for (int i = position; i < axes->count; i++) axes->items[i] = axes->items[i + 1];
    return taken;
}

static bool is_contiguous(CopyAxis axis, size_t cell) {
    return axis.count > 1 && axis.from == (ptrdiff_t)cell && axis.to == axis.from;
}

/* The axis that reads the rest of the cache lines that the columns touch, or a long one if that plane is tiny. */
static int choose_rows(const Axes *axes, const Plane *plane) {
    int best = 0;
    ptrdiff_t nearest = MIN(labs(plane->columns.from), CACHE_LINE);
    for (int i = 0; i < axes->count; i++) {
        ptrdiff_t distance = labs(axes->items[i].from);
        if (distance && distance < nearest) best = i, nearest = distance;
    }
    if (plane->columns.count * plane->cell >= CACHE_LINE || axes->items[best].count * plane->columns.count >= 16)
        return best;
    for (int i = 0; i < axes->count; i++)
        if (axes->items[i].count >= SHORT_AXIS) return i;
    return best;
}

/* The kernels of the highest level whose vectors a side of `count` cells fills, or NULL. */
static const SizedPlaneKernels *kernels_for_side(GEIsa isa, size_t count, size_t cell) {
    for (int level = (int)isa; level >= GE_ISA_BASELINE; level--) {
        const PlaneKernels *kernels = plane_kernels((GEIsa)level);
        if (kernels->vector_bytes <= count * cell) return &kernels->sized[size_class(cell)];
    }
    return NULL;
}

/* For rows of the result that are made of elements, side by side. NULL where no special kernel fits. */
static PlaneCopy choose_sized_kernel(GEIsa isa, const Plane *plane) {
    CopyAxis rows = plane->rows, columns = plane->columns;
    ptrdiff_t cell = (ptrdiff_t)plane->cell;
    const SizedPlaneKernels *down = kernels_for_side(isa, rows.count, plane->cell);
    const SizedPlaneKernels *across = kernels_for_side(isa, columns.count, plane->cell);
    if (rows.from == cell && (columns.from || columns.count <= MAX_WOVEN)) {
        if (down && columns.count <= MAX_WOVEN && rows.to == (ptrdiff_t)columns.count * cell) return down->weave;
        if (across && rows.count <= MAX_WOVEN && columns.from == (ptrdiff_t)rows.count * cell)
            return across->unweave[rows.count];
        return down && across ? (rows.count < columns.count ? down : across)->transpose : NULL;
    }
    if (columns.count < SHORT_AXIS) return NULL;
    if (columns.from == 0) return plane_kernels(isa)->sized[size_class(plane->cell)].repeat;
    if (across && columns.from == -cell) return across->reverse;
    return across && columns.from == 2 * cell ? across->decimate : NULL;
}

static PlaneCopy choose_kernel(GEIsa isa, const Plane *plane) {
    if (is_contiguous(plane->columns, plane->cell)) return plane_kernels(isa)->long_rows;
    bool is_sized = is_element_size(plane->cell) && plane->columns.to == (ptrdiff_t)plane->cell;
    PlaneCopy sized = is_sized ? choose_sized_kernel(isa, plane) : NULL;
    return sized ? sized : plane_kernels(isa)->any;
}

/* Shortens a side of the tile to about `wanted` cells, and returns the axis that goes from tile to tile. */
static CopyAxis cut_side(CopyAxis *side, size_t wanted, size_t *out_last) {
    size_t length = MAX(MIN(side->count, wanted), 1), tiles = side->count / length;
    *out_last = side->count - (tiles - 1) * length;
    side->count = length;
    return (CopyAxis){tiles, side->from * (ptrdiff_t)length, side->to * (ptrdiff_t)length};
}

static void cut_into_tiles(Copy *copy, size_t budget) {
    Plane *tile = &copy->tile;
    size_t line_cells = divide_up(CACHE_LINE, tile->cell);
    bool reads_across = tile->rows.from && labs(tile->rows.from) <= MIN(labs(tile->columns.from), CACHE_LINE);
    size_t least_rows = reads_across && tile->rows.count > 1 ? MIN(tile->rows.count, 2 * line_cells) : 1;
    size_t columns = round_up(divide_up(budget, least_rows * tile->cell), line_cells);
    copy->axes[0] = cut_side(&tile->columns, columns, &copy->last_columns);
    size_t rows = divide_up(budget, tile->columns.count * tile->cell);
    copy->axes[1] = cut_side(&tile->rows, reads_across ? round_up(rows, line_cells) : rows, &copy->last_rows);
}

Copy plan_copy(const GEPlatformInfo *platform, const GEShape *shape, const int64_t *strides, size_t element_size) {
    Axes axes = merged_axes(shape, strides, (ptrdiff_t)element_size);
    Copy copy = {.tile.cell = element_size, .rank = 2};
    if (is_contiguous(axes.items[0], element_size) && axes.items[0].count * element_size <= MAX_CELL_BYTES)
        copy.tile.cell *= take_axis(&axes, 0).count;
    copy.tile.columns = take_axis(&axes, 0);
    copy.tile.rows = take_axis(&axes, choose_rows(&axes, &copy.tile));
    cut_into_tiles(&copy, tile_budget(platform));
    copy.kernel = choose_kernel(platform->isa, &copy.tile);
    for (int i = 0; i < axes.count; i++) copy.axes[copy.rank++] = axes.items[i];
    copy.tile_count = 1;
    for (int i = 0; i < copy.rank; i++) copy.tile_count *= copy.axes[i].count;
    copy.tile_bytes = shape_product(shape, 0, shape->rank) * element_size / copy.tile_count;
    return copy;
}

void run_copy(const Copy *copy, Range tiles, char *to, const char *from) {
    const CopyAxis *axes = copy->axes;
    size_t index[GE_MAX_RANK + 2] = {0};
    ptrdiff_t to_offset = 0, from_offset = 0;
    for (size_t axis = 0, rest = tiles.start; rest; rest /= axes[axis++].count) {
        index[axis] = rest % axes[axis].count;
        to_offset += (ptrdiff_t)index[axis] * axes[axis].to;
        from_offset += (ptrdiff_t)index[axis] * axes[axis].from;
    }
    Plane tile = copy->tile;
    for (size_t done = tiles.start; done < tiles.end; done++) {
        tile.columns.count = index[0] + 1 < axes[0].count ? copy->tile.columns.count : copy->last_columns;
        tile.rows.count = index[1] + 1 < axes[1].count ? copy->tile.rows.count : copy->last_rows;
        copy->kernel(&tile, to + to_offset, from + from_offset);
        for (int axis = 0; axis < copy->rank; axis++) {
            bool wraps = ++index[axis] == axes[axis].count;
            ptrdiff_t steps = wraps ? 1 - (ptrdiff_t)axes[axis].count : 1;
            to_offset += steps * axes[axis].to;
            from_offset += steps * axes[axis].from;
            if (!wraps) break;
            index[axis] = 0;
        }
    }
}
