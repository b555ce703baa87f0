/* Finds hot-spots in 8-bit frames, which arrive on standard input in place of a camera.
 * Usage: camera_loop WIDTH HEIGHT FPS < video.raw */
#include "check.h"
#include <inttypes.h>
#include <math.h>

int main(int argc, char **argv) {
    if (argc != 4) {
        fprintf(stderr, "usage: camera_loop WIDTH HEIGHT FPS < video.raw\n");
        return 2;
    }
    MeltwatchDetectorParams params = {.struct_size = sizeof params};
    params.width = (uint32_t)atoi(argv[1]);
    params.height = (uint32_t)atoi(argv[2]);
    params.fps = atof(argv[3]);
    MeltwatchDetector *detector;
    check_status(meltwatch_detector_create(&params, &detector));

    size_t length = (size_t)params.width * params.height;
    uint8_t *pixels = malloc(length);
    MeltwatchImage frame = {pixels, MELTWATCH_PIXEL_U8, params.width, params.height, 0};
    MeltwatchFrameResult result = {.struct_size = sizeof result};
    MeltwatchEvent event = {.struct_size = sizeof event};
    for (uint64_t id = 0; pixels && fread(pixels, length, 1, stdin) == 1; id++) {
        check_status(meltwatch_detector_push(detector, id, NAN, &frame, &result));
        if (result.verdict == MELTWATCH_VERDICT_NOT_ASSESSED && result.unassessed_reason) {
            fprintf(stderr, "frame %" PRIu64 " was not assessed: %s\n", id, result.unassessed_reason);
        }
        for (uint32_t index = 0; index < result.alarm_count; index++) {
            check_status(meltwatch_detector_get_alarm(detector, index, &event));
            printf("frame %" PRIu64 ": hot-spot %" PRIu64 " at %.2f, %.2f\n", id, event.id, event.x, event.y);
        }
    }
    free(pixels);
    meltwatch_detector_free(detector);
    return 0;
}
