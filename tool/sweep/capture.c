#include "tool/sweep/capture.h"

#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/secrets.h"
#include "core/common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static void keep(Capture *capture, const char *bytes, size_t count, bool is_output) {
    for (size_t i = 0; i < count; i++, capture->length++) {
        *(capture->length < CAPTURE_PART ? &capture->head[capture->length]
                                         : &capture->tail[capture->length % CAPTURE_PART]) = bytes[i];
        if (is_output)
            capture->output_hash = hash_word(capture->output_hash, (unsigned char)bytes[i] + 1U);
    }
}

/* It is told when to stop, since a process that could not be killed may keep the pipes open. */
static void *read_pipes(void *argument) {
    Capture *capture = argument;
    struct pollfd watched[] = {
        {capture->pipes[0][0], POLLIN, 0}, {capture->pipes[1][0], POLLIN, 0}, {capture->stop[0], POLLIN, 0}};
    char bytes[65536];
    for (bool is_last = false; !is_last;) {
        if (poll(watched, COUNT_OF(watched), -1) < 0)
            continue;
        is_last = watched[2].revents;
        for (size_t i = 0; i < 2; i++) {
            ssize_t count = read(watched[i].fd, bytes, sizeof bytes);
            keep(capture, bytes, count > 0 ? (size_t)count : 0, !i);
            output_reader_take(capture->lines, i ? STANDARD_ERROR : STANDARD_OUTPUT, bytes, (size_t)MAX(count, 0));
        }
    }
    return NULL;
}

bool capture_begin(Capture *capture, Supervision *supervision, Problem *problem) {
    capture->length = capture->output_hash = 0;
    capture->input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (capture->input < 0 || pipe2(capture->pipes[0], O_CLOEXEC) || pipe2(capture->pipes[1], O_CLOEXEC) ||
        pipe2(capture->stop, O_CLOEXEC) || fcntl(capture->pipes[0][0], F_SETFL, O_NONBLOCK) ||
        fcntl(capture->pipes[1][0], F_SETFL, O_NONBLOCK) ||
        (errno = pthread_create(&capture->reader, NULL, read_pipes, capture)))
        return PROBLEM(problem, "cannot capture the program's output: %s", strerror(errno));
    supervision->input = capture->input;
    supervision->output = capture->pipes[0][1];
    supervision->errors = capture->pipes[1][1];
    return true;
}

/* Half of a secret could not be masked, so the cuts move to the nearest line ends, or else by as much as one is long.
 */
static char *kept_text(const Capture *capture) {
    enum { LONGEST_SECRET = 2048 };
    OWNED char *bytes = heap_zeroed(2 * CAPTURE_PART + 64);
    bool is_cut = capture->length > 2 * (uint64_t)CAPTURE_PART;
    uint64_t tail_start = is_cut ? capture->length - CAPTURE_PART : CAPTURE_PART;
    size_t length = MIN(capture->length, CAPTURE_PART);
    for (int i = 0; is_cut && i < LONGEST_SECRET && capture->head[length - 1] != '\n'; i++)
        length--;
    for (int i = 0; is_cut && i < LONGEST_SECRET && capture->tail[tail_start++ % CAPTURE_PART] != '\n'; i++) {
    }
    memcpy(bytes, capture->head, length);
    if (is_cut)
        length += (size_t)sprintf(bytes + length, "\n[%" PRIu64 " bytes left out]\n", tail_start - length);
    for (uint64_t at = tail_start; at < capture->length; at++)
        bytes[length++] = capture->tail[at % CAPTURE_PART];
    return text_escaped_lines(bytes, length);
}

char *capture_end(Capture *capture) {
    while (write(capture->stop[1], "", 1) < 0 && errno == EINTR) {
    }
    pthread_join(capture->reader, NULL);
    int descriptors[] = {capture->pipes[0][0], capture->pipes[0][1], capture->pipes[1][0], capture->pipes[1][1],
                         capture->stop[0],     capture->stop[1],     capture->input};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        close(descriptors[i]);

    OWNED char *kept = kept_text(capture);
    return secrets_masked(kept);
}
