#include "replayer/worker.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "replayer/executor.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    Lane *lane;
    PlannedThread planned;
    uint64_t last_seq, last_end_ns;
} Thread;

static struct {
    const WorkerSetup *setup;
    Trace *trace;
    Planner planner;
    Index threads;
    uint64_t last_end_ns, turn_start_ns;
} worker;

static Thread *thread_for(int64_t id) {
    Thread *thread = as_pointer(index_get(&worker.threads, (uint64_t)id));
    if (!thread) {
        thread = heap_zeroed(sizeof *thread);
        *thread = (Thread){.lane = schedule_open_lane(),
                           .last_seq = index_get(worker.setup->last_seq_of_thread, (uint64_t)id)};
        index_put(&worker.threads, (uint64_t)id, (uintptr_t)thread);
    }
    return thread;
}

/* Since the thread's own last call if threads race, and otherwise since anyone's. */
static uint64_t pause_before(const TraceCall *row, const Thread *thread) {
    const ReplaySettings *settings = &worker.setup->settings;
    uint64_t since = !settings->is_concurrent                     ? worker.last_end_ns
                     : thread->last_end_ns > worker.turn_start_ns ? thread->last_end_ns
                                                                  : worker.turn_start_ns;
    uint64_t pause = settings->keeps_timing && since && row->start_ns > since ? row->start_ns - since : 0;
    return pause < settings->timeout_ns ? pause : settings->timeout_ns;
}

static void read_call(TraceCall *row) {
    Problem problem = {"the trace changed during the replay"};
    TraceThread thread;
    if (trace_next_call(worker.trace, row) && trace_thread(worker.trace, row->thread, &thread))
        return;
    schedule_drain();
    trace_check(worker.trace, &problem);
    replay_give_up("", problem.text);
}

static void take_turn(Turn turn) {
    TraceCall row = {0};
    trace_seek(worker.trace, turn.first_seq - 1);
    for (read_call(&row); row.seq < turn.first_seq; read_call(&row))
        worker.last_end_ns = trace_call_end_ns(&row);
    worker.turn_start_ns = worker.last_end_ns ? worker.last_end_ns : row.start_ns;
    for (;; read_call(&row)) {
        Thread *thread = thread_for(row.thread);
        schedule_choose(thread->lane, pause_before(&row, thread));
        planner_take(&worker.planner, &thread->planned, &row);
        thread->last_end_ns = trace_call_end_ns(&row);
        worker.last_end_ns =
            trace_call_end_ns(&row) > worker.last_end_ns ? trace_call_end_ns(&row) : worker.last_end_ns;
        if (row.seq >= thread->last_seq)
            schedule_close_lane(thread->lane);
        if (row.seq >= turn.last_seq)
            break;
    }
    schedule_drain();
}

/* Goes on in a child, and ends as that does. */
static void fork_after_starting_driver(void) {
    int status = 0;
    executor_start_driver();
    pid_t child = fork();
    if (child < 0)
        replay_give_up("cannot fork: ", strerror(errno));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return;
    }
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status))
        raise(WTERMSIG(status));
    _exit(WEXITSTATUS(status));
}

static void open_trace(void) {
    Problem problem;
    trace_close(worker.trace);
    if (!(worker.trace = trace_open(worker.setup->trace_path, &problem)))
        replay_give_up("", problem.text);
}

void worker_serve(const WorkerSetup *setup, int64_t process_id, int socket) {
    TraceProcess process;
    worker.setup = setup;
    if (!executor_start(&setup->settings))
        replay_give_up("cannot load the driver: ", dlerror());
    open_trace();
    if (trace_process(worker.trace, process_id, &process) && process.is_fork) {
        fork_after_starting_driver();
        open_trace();
    }
    schedule_start(&setup->settings, setup->outcomes, &setup->share->in_progress);
    planner_begin(&worker.planner, worker.trace, process_id, &setup->settings, schedule_sink(), &setup->share->sizes);
    for (Turn turn; TEMP_FAILURE_RETRY(recv(socket, &turn, sizeof turn, MSG_WAITALL)) == sizeof turn;) {
        take_turn(turn);
        send(socket, "", 1, MSG_NOSIGNAL);
    }
    _exit(0);
}
