#include "tool/runner/input.h"

#include "core/common/files.h"
#include "core/common/heap.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Another run may take what arrives, which wakes nobody here. */
enum { LOOK_AGAIN_MS = 20, BLOCK_BYTES = 65536 };

static bool describe(Problem *problem, int cause) {
    return PROBLEM(problem, "cannot give standard input to each run: %s", strerror(cause));
}

bool input_open(Input *input, Problem *problem) {
    struct stat status;
    *input = (Input){INPUT_OTHER, 0, -1};
    if (fstat(STDIN_FILENO, &status) != 0)
        return true;
    if (S_ISREG(status.st_mode))
        *input = (Input){INPUT_FILE, lseek(STDIN_FILENO, 0, SEEK_CUR), -1};
    else if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))
        *input = (Input){INPUT_PIPE, 0, file_temporary()};
    return input->kind != INPUT_PIPE || input->kept >= 0 || describe(problem, errno);
}

void input_close(const Input *input) {
    if (input->kind == INPUT_PIPE)
        close(input->kept);
}

typedef enum { WAIT_READY, WAIT_TIMED_OUT, WAIT_STOPPED } WaitOutcome;

static WaitOutcome await(const InputFeed *feed, int descriptor, short events, int milliseconds) {
    struct pollfd watched[] = {{descriptor, events, 0}, {feed->stop[0], POLLIN, 0}};
    poll(watched, COUNT_OF(watched), milliseconds);
    if (watched[1].revents)
        return WAIT_STOPPED;
    return watched[0].revents ? WAIT_READY : WAIT_TIMED_OUT;
}

/* Adds what has arrived to the kept file, unless another run has added something meanwhile. False at the end. */
static bool keep_more(InputFeed *feed, off_t known_length, char *block) {
    int kept = feed->input->kept;
    struct flock whole = {.l_type = F_WRLCK};
    struct stat status;
    bool goes_on = true;
    fcntl(kept, F_SETLKW, &whole);
    if (fstat(kept, &status) == 0 && status.st_size == known_length &&
        await(feed, STDIN_FILENO, POLLIN, 0) == WAIT_READY) {
        ssize_t count = read(STDIN_FILENO, block, BLOCK_BYTES);
        goes_on = count > 0 || (count < 0 && errno == EAGAIN);
        if (count > 0 && !file_write_at(kept, block, (size_t)count, known_length)) {
            feed->cause = errno;
            goes_on = false;
        }
    }
    whole.l_type = F_UNLCK;
    fcntl(kept, F_SETLK, &whole);
    return goes_on;
}

/* False when there is nothing more to do. */
static bool feed_some(InputFeed *feed, off_t *fed, char *block) {
    ssize_t count = pread(feed->input->kept, block, BLOCK_BYTES, *fed);
    if (count <= 0)
        return await(feed, STDIN_FILENO, POLLIN, LOOK_AGAIN_MS) != WAIT_STOPPED && keep_more(feed, *fed, block);
    if (await(feed, feed->pipe_end, POLLOUT, -1) == WAIT_STOPPED)
        return false;
    ssize_t written = write(feed->pipe_end, block, (size_t)count);
    if (written > 0)
        *fed += written;
    return true;
}

static void *feed_pipe(void *argument) {
    InputFeed *feed = argument;
    OWNED char *block = heap_zeroed(BLOCK_BYTES);
    for (off_t fed = 0; feed_some(feed, &fed, block);) {
    }
    close(feed->pipe_end);
    return NULL;
}

/* Signals are for the main thread, which waits for them. */
static bool start_feeder(InputFeed *feed) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(&feed->feeder, NULL, feed_pipe, feed);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !errno;
}

bool input_feed_begin(InputFeed *feed, const Input *input, Problem *problem) {
    int ends[2];
    *feed = (InputFeed){.input = input};
    if (input->kind == INPUT_OTHER)
        return true;
    if (input->kind == INPUT_FILE) {
        feed->descriptor = open("/proc/self/fd/0", O_RDONLY | O_CLOEXEC);
        return (feed->descriptor > 0 && lseek(feed->descriptor, input->start, SEEK_SET) >= 0) ||
               describe(problem, errno);
    }
    if (pipe2(ends, O_CLOEXEC) != 0 || pipe2(feed->stop, O_CLOEXEC) != 0 || fcntl(ends[1], F_SETFL, O_NONBLOCK) != 0)
        return describe(problem, errno);
    feed->descriptor = ends[0];
    feed->pipe_end = ends[1];
    return start_feeder(feed) || describe(problem, errno);
}

bool input_feed_end(InputFeed *feed, Problem *problem) {
    if (feed->input->kind == INPUT_PIPE) {
        close(feed->stop[1]);
        pthread_join(feed->feeder, NULL);
        close(feed->stop[0]);
    }
    if (feed->descriptor)
        close(feed->descriptor);
    return !feed->cause || describe(problem, feed->cause);
}
