/* Monitors 16-bit layer images against their build file, writes their masks, and prints each part's verdict.
 * Usage: layer_loop WIDTH HEIGHT PIXEL_SIZE BUILD_FILE MASK_FILE < layers.raw */
#include "check.h"
#include <inttypes.h>
#include <math.h>

static void print_summary(MeltwatchMonitor *monitor) {
    static const char *const verdict_names[] = {"not_assessed", "normal", "anomalous"};
    MeltwatchBuildResult build = {.struct_size = sizeof build};
    check_status(meltwatch_monitor_summarise(monitor, &build));
    for (uint32_t index = 0; index < build.listed_count; index++) {
        MeltwatchIndication indication = {.struct_size = sizeof indication};
        check_status(meltwatch_monitor_get_indication(monitor, index, &indication));
        printf("%s in %s from layer %" PRIu64 " at %.2f, %.2f mm\n", indication.class_name, indication.part_name,
               indication.first_layer, indication.plate_x_mm, indication.plate_y_mm);
    }
    for (uint32_t index = 0; index < build.part_count; index++) {
        MeltwatchPartVerdict part = {.struct_size = sizeof part};
        check_status(meltwatch_monitor_get_part_verdict(monitor, index, &part));
        printf("%s: %s\n", part.part_name, verdict_names[part.verdict]);
    }
}

int main(int argc, char **argv) {
    FILE *masks = argc == 6 ? fopen(argv[5], "wb") : NULL;
    if (!masks) {
        fprintf(stderr, "usage: layer_loop WIDTH HEIGHT PIXEL_SIZE BUILD_FILE MASK_FILE < layers.raw\n");
        return 2;
    }
    const char *build_files[] = {argv[4]};
    MeltwatchGeometry *geometry;
    check_status(meltwatch_geometry_load(build_files, 1, NULL, 0, &geometry));
    MeltwatchMonitorParams params = {.struct_size = sizeof params, .pixel_size = atof(argv[3]), .geometry = geometry};
    MeltwatchMonitor *monitor;
    check_status(meltwatch_monitor_create(&params, &monitor));
    meltwatch_geometry_free(geometry);

    uint32_t width = (uint32_t)atoi(argv[1]), height = (uint32_t)atoi(argv[2]);
    size_t length = (size_t)width * height;
    uint16_t *pixels = calloc(length, sizeof *pixels);
    uint8_t *mask = malloc(length);
    MeltwatchImage image = {pixels, MELTWATCH_PIXEL_U16, width, height, 0};
    MeltwatchLayerResult result = {.struct_size = sizeof result};
    for (uint64_t number = 1; pixels && fread(pixels, sizeof *pixels, length, stdin) == length; number++) {
        check_status(meltwatch_monitor_push(monitor, number, NAN, &image, 1, &result));
        check_status(meltwatch_monitor_copy_mask(monitor, mask, length));
        fwrite(mask, 1, length, masks);
    }
    print_summary(monitor);
    free(mask);
    free(pixels);
    meltwatch_monitor_free(monitor);
    return fclose(masks) == 0 ? 0 : 1;
}
