// Finds hot-spots in a file of 8-bit frames, which stands in for a camera whose rows are padded.
// Usage: camera_loop WIDTH HEIGHT FPS video.raw
#include <meltwatch.h>

#include <cmath>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

void check_status(MeltwatchStatus status) {
    if (status != MELTWATCH_STATUS_OK) throw std::runtime_error(meltwatch_get_last_error());
}

// A zeroed struct with its size set.
template <class Struct> Struct make_struct() {
    Struct value{};
    value.struct_size = sizeof value;
    return value;
}

class Detector {
  public:
    explicit Detector(const MeltwatchDetectorParams &params) {
        MeltwatchDetector *handle;
        check_status(meltwatch_detector_create(&params, &handle));
        handle_.reset(handle);
    }

    template <class Callback> void push(uint64_t id, const MeltwatchImage &frame, Callback on_alarm) {
        auto result = make_struct<MeltwatchFrameResult>();
        check_status(meltwatch_detector_push(handle_.get(), id, NAN, &frame, &result));
        for (uint32_t index = 0; index < result.alarm_count; index++) {
            auto event = make_struct<MeltwatchEvent>();
            check_status(meltwatch_detector_get_alarm(handle_.get(), index, &event));
            on_alarm(event);
        }
    }

  private:
    std::unique_ptr<MeltwatchDetector, void (*)(MeltwatchDetector *)> handle_{nullptr, meltwatch_detector_free};
};

} // namespace

int main(int argc, char **argv) try {
    std::ifstream video(argc == 5 ? argv[4] : "", std::ios::binary);
    if (!video) throw std::runtime_error("usage: camera_loop WIDTH HEIGHT FPS video.raw");
    auto params = make_struct<MeltwatchDetectorParams>();
    params.width = static_cast<uint32_t>(std::stoul(argv[1]));
    params.height = static_cast<uint32_t>(std::stoul(argv[2]));
    params.fps = std::stod(argv[3]);
    Detector detector(params);

    const uint32_t row_stride = (params.width + 63) / 64 * 64;
    std::vector<char> pixels(size_t{row_stride} * params.height);
    const MeltwatchImage frame{pixels.data(), MELTWATCH_PIXEL_U8, params.width, params.height, row_stride};
    std::cout << std::fixed << std::setprecision(2);
    for (uint64_t id = 0;; id++) {
        for (size_t row = 0; row < params.height; row++) video.read(&pixels[row * row_stride], params.width);
        if (!video) return 0;
        detector.push(id, frame, [id](const MeltwatchEvent &event) {
            std::cout << "frame " << id << ": hot-spot " << event.id << " at " << event.x << ", " << event.y << '\n';
        });
    }
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
