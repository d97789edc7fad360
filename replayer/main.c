/* cufault-replay TRACE SETTINGS OUTCOMES: an ordinary CUDA program that makes the calls of a trace.
 *
 * This process never touches the driver. It starts a worker for each recorded process, gives them turns in the
 * recorded order, and watches for crashes and hangs. */
#include "core/common/clock.h"
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/store/reader.h"
#include "replayer/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_LIVE_WORKERS = 256 };

typedef struct {
    int64_t process;
    pid_t pid;
    int socket;
} Worker;

typedef struct {
    Trace *trace;
    WorkerSetup setup;
    Index last_seq_of_thread, last_seq_of_process;
    uint64_t call_count;
    Turn whole;
    int64_t last_process;
    Worker workers[MAX_LIVE_WORKERS];
    size_t worker_count;
} Replay;

static bool note_stretch(Replay *replay, const TraceStretch *stretch) {
    TraceThread thread;
    if (!trace_thread(replay->trace, stretch->thread, &thread))
        return false;
    index_put(&replay->last_seq_of_thread, (uint64_t)thread.id, stretch->last_seq);
    index_put(&replay->last_seq_of_process, (uint64_t)thread.process, stretch->last_seq);
    replay->whole = (Turn){replay->call_count ? replay->whole.first_seq : stretch->first_seq, stretch->last_seq};
    replay->last_process = thread.process;
    replay->call_count += stretch->count;
    return true;
}

static void survey(Replay *replay) {
    TraceStretch stretch;
    if (trace_only_stretch(replay->trace, &stretch)) {
        note_stretch(replay, &stretch);
        return;
    }
    while (trace_next_stretch(replay->trace, &stretch) && note_stretch(replay, &stretch)) {
    }
}

static Worker *worker_for(Replay *replay, int64_t process, Problem *problem) {
    for (size_t i = 0; i < replay->worker_count; i++)
        if (replay->workers[i].process == process)
            return &replay->workers[i];
    int sockets[2];
    errno = EAGAIN;
    pid_t pid =
        replay->worker_count < MAX_LIVE_WORKERS && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0 ? fork() : -1;
    if (pid < 0) {
        problem_describe(problem, "cannot start as many processes as the trace has at once: %s", strerror(errno));
        return NULL;
    }
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(sockets[0]);
        worker_serve(&replay->setup, process, sockets[1]);
    }
    close(sockets[1]);
    replay->workers[replay->worker_count] = (Worker){process, pid, sockets[0]};
    return &replay->workers[replay->worker_count++];
}

static int end_worker(Replay *replay, Worker *worker) {
    int status = 0;
    shutdown(worker->socket, SHUT_RDWR);
    close(worker->socket);
    waitpid(worker->pid, &status, 0);
    *worker = replay->workers[--replay->worker_count];
    return status;
}

static uint64_t oldest_call_in_progress(const Replay *replay) {
    uint64_t oldest = 0;
    for (size_t i = 0; i < WATCHED_THREADS; i++) {
        uint64_t seq = replay->setup.share->in_progress.threads[i].seq;
        oldest = seq && (!oldest || seq < oldest) ? seq : oldest;
    }
    return oldest;
}

/* False if one call has taken longer than the time limit. */
static bool await_answer(const Replay *replay, const Worker *worker) {
    enum { LOOK_MS = 50 };
    uint64_t seq = 0;
    uint64_t since = 0;
    while (poll(&(struct pollfd){.fd = worker->socket, .events = POLLIN}, 1, LOOK_MS) <= 0) {
        uint64_t oldest = oldest_call_in_progress(replay);
        if (!oldest || oldest != seq)
            since = clock_ns(CLOCK_MONOTONIC);
        else if (clock_ns(CLOCK_MONOTONIC) - since > replay->setup.settings.timeout_ns)
            return false;
        seq = oldest;
    }
    return true;
}

static void blame_call_in_progress(Replay *replay, OutcomeKind kind, int signal) {
    TraceCall row;
    uint64_t seq = oldest_call_in_progress(replay);
    trace_seek(replay->trace, seq);
    if (seq && trace_next_call(replay->trace, &row))
        outcome_write(replay->setup.outcomes, &(Outcome){.seq = seq,
                                                         .recorded = row.result,
                                                         .replayed = signal,
                                                         .call = row.call.variant->call->id,
                                                         .kind = kind,
                                                         .stack = row.stack});
    else
        say("error: the replayer was killed: %s", strsignal(signal));
}

/* False if the replay cannot go on. `problem` is then empty if that has been reported already. */
static bool give_turn(Replay *replay, int64_t process, Turn turn, Problem *problem) {
    Worker *worker = worker_for(replay, process, problem);
    if (!worker)
        return false;
    char answer;
    bool has_hung = send(worker->socket, &turn, sizeof turn, MSG_NOSIGNAL) > 0 && !await_answer(replay, worker);
    bool answered = !has_hung && recv(worker->socket, &answer, 1, 0) > 0;
    if (answered && turn.last_seq < index_get(&replay->last_seq_of_process, (uint64_t)process))
        return true;
    if (has_hung)
        kill(worker->pid, SIGKILL);
    int status = end_worker(replay, worker);
    if (!answered && WIFSIGNALED(status))
        blame_call_in_progress(replay, has_hung ? OUTCOME_HUNG : OUTCOME_CRASHED, WTERMSIG(status));
    return answered;
}

static bool give_turns(Replay *replay, Problem *problem) {
    if (replay->last_seq_of_process.count == 1)
        return give_turn(replay, replay->last_process, replay->whole, problem);
    Turn turn = {0};
    int64_t process = 0;
    TraceThread thread;
    for (TraceStretch stretch;
         trace_next_stretch(replay->trace, &stretch) && trace_thread(replay->trace, stretch.thread, &thread);) {
        if (thread.process != process) {
            if (process && !give_turn(replay, process, turn, problem))
                return false;
            process = thread.process;
            turn.first_seq = stretch.first_seq;
        }
        turn.last_seq = stretch.last_seq;
    }
    return !process || give_turn(replay, process, turn, problem);
}

static bool run(Replay *replay, Problem *problem) {
    survey(replay);
    bool finished = trace_check(replay->trace, problem) && give_turns(replay, problem);
    while (replay->worker_count)
        end_worker(replay, &replay->workers[0]);
    if (!finished || !trace_check(replay->trace, problem))
        return false;
    outcome_write(replay->setup.outcomes, &(Outcome){.seq = replay->call_count, .kind = OUTCOME_FINISHED});
    return true;
}

static bool set_up(WorkerSetup *setup, char **argv, Problem *problem) {
    size_t length = 0;
    OWNED char *settings = file_read(argv[2], sizeof setup->settings, &length);
    setup->trace_path = argv[1];
    setup->outcomes = open(argv[3], O_WRONLY | O_CREAT | O_APPEND, 0600);
    setup->share = mmap(NULL, sizeof *setup->share, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (length != sizeof setup->settings || setup->outcomes < 0 || setup->share == MAP_FAILED)
        return PROBLEM(problem, "cannot set the replay up: %s", strerror(errno));
    memcpy(&setup->settings, settings, length);
    return true;
}

int main(int argc, char **argv) {
    static Replay replay = {.setup.last_seq_of_thread = &replay.last_seq_of_thread};
    Problem problem = {"cufault-replay is run by: cufault replay TRACE"};
    if (argc == 4 && set_up(&replay.setup, argv, &problem) && (replay.trace = trace_open(argv[1], &problem))) {
        problem.text[0] = '\0';
        if (run(&replay, &problem))
            return 0;
    }
    if (problem.text[0])
        say("error: %s", problem.text);
    return STATUS_TROUBLE;
}
