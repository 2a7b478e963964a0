// What only C++ has. The trace's path is in TRACKEVENT.

extern "C" {
#include <trackevent.h>
}

#include "check.h"
#include <chrono>
#include <stdexcept>
#include <string>
#include <string_view>

using namespace std::chrono_literals;

namespace engine {

enum class Mode : short { fast = -2 };

struct Parser {
    Parser() { TRACKEVENT_FUNCTION("names"); }
    ~Parser() { TRACKEVENT_FUNCTION("names"); }
    const char *parse(int) const {
        TRACKEVENT_FUNCTION("names");
        TRACKEVENT_INSTANT("names", member);
        return member;
    }
    char member[8] = "first";
};

template <class T>
void generic(const T &name) {
    TRACKEVENT_FUNCTION("names");
    TRACKEVENT_INSTANT("names", name);
}

} // namespace engine

// Too long to lie inside a string, so that the sanitizer sees a use after its end.
static std::string temporary(const char *start) { return start + std::string(" of some length"); }

static int fail() {
    TRACKEVENT_SCOPE("throw", "thrower");
    throw std::runtime_error("failed");
}

int main() {
    CHECK(trackevent_start_from_env() == TRACKEVENT_OK);
    {
        engine::Parser parser;
        parser.parse(1);
        parser.member[0] = 'F';
        parser.parse(2);
    }
    engine::generic("one");
    engine::generic("two");
    [] { TRACKEVENT_SCOPE("names", "in a lambda", "n", [] { return 1; }()); }();

    constexpr std::string_view view = std::string_view("view and more").substr(0, 4);
    TRACKEVENT_INSTANT(temporary("category"), temporary("name"), temporary("key"), temporary("value"),
                       TRACKEVENT_TRACK(temporary("track")));
    TRACKEVENT_INSTANT("values", view, "a", 3ms, "b", 1.5us, "c", -2h, "d", view, "e", std::string_view(),
                       "f", engine::Mode::fast, "g", nullptr, "h", std::chrono::nanoseconds((1LL << 60) + 1));
    trackevent_track track{"Aggregate"};
    TRACKEVENT_COUNTER("values", "latency", 2us, TRACKEVENT_TRACK(&track), TRACKEVENT_UNIT("ns"));

    try {
        TRACKEVENT_SCOPE("throw", "outer");
        TRACKEVENT_SCOPE("throw", "never", "long", TRACKEVENT_FORMAT("%999d", 1), "n", fail());
    } catch (const std::runtime_error &) {
        TRACKEVENT_INSTANT("throw", "caught");
    }
    return trackevent_finish();
}
