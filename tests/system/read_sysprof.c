// Prints a capture's marks and counters, as sysprof's own reader finds them.
#include <stdio.h>
#include <sysprof-capture.h>

int main(int count, char **arguments) {
  SysprofCaptureReader *reader = count == 2 ? sysprof_capture_reader_new(arguments[1]) : NULL;
  if (!reader) return 1;
  for (SysprofCaptureFrameType type; sysprof_capture_reader_peek_type(reader, &type);) {
    if (type == SYSPROF_CAPTURE_FRAME_MARK) {
      const SysprofCaptureMark *it = sysprof_capture_reader_read_mark(reader);
      printf("mark|%s|%s|%s\t%ld %ld\n", it->group, it->name, it->message, it->frame.time, it->duration);
    } else if (type == SYSPROF_CAPTURE_FRAME_CTRDEF) {
      printf("counter|%s\t\n", sysprof_capture_reader_read_counter_define(reader)->counters[0].name);
    } else if (type == SYSPROF_CAPTURE_FRAME_CTRSET) {
      printf("value|%g\t\n", sysprof_capture_reader_read_counter_set(reader)->values[0].values[0].vdbl);
    } else {
      return 1;
    }
  }
}
