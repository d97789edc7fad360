#include "replayer/worker.h"

#include "core/common/numbers.h"
#include "replayer/executor.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    WalkedThread walked;
    Lane *lane;
    uint64_t last_seq, last_end_ns;
} Thread;

static struct {
    const WorkerSetup *setup;
    Trace *trace;
    Walker walker;
    Planner planner;
    uint64_t last_end_ns, turn_start_ns;
} worker;

static Thread *thread_in_hand(void) {
    Thread *thread = worker.walker.thread;
    if (!thread->lane) {
        thread->lane = schedule_open_lane();
        thread->last_seq = index_get(worker.setup->last_seq_of_thread, (uint64_t)thread->walked.id);
    }
    return thread;
}

/* Since the thread's own last call if threads race, and otherwise since anyone's. */
static uint64_t pause_before(const TraceCall *row, const Thread *thread) {
    const ReplaySettings *settings = &worker.setup->settings;
    uint64_t since = settings->is_concurrent ? MAX(thread->last_end_ns, worker.turn_start_ns) : worker.last_end_ns;
    if (!settings->keeps_timing || !since || row->dropped_before)
        return 0;
    return MIN(saturating_subtract(row->start_ns, since), settings->timeout_ns);
}

static void require_reading(bool has_read) {
    if (has_read)
        return;
    Problem problem = {"the trace changed during the replay"};
    schedule_drain();
    trace_check(worker.trace, &problem);
    replay_give_up("", problem.text);
}

static void read_call(TraceCall *row) {
    require_reading(trace_next_call(worker.trace, row));
}

static void take_turn(Turn turn) {
    TraceCall row = {0};
    trace_seek(worker.trace, turn.first_seq - 1);
    for (read_call(&row); row.seq < turn.first_seq; read_call(&row))
        worker.last_end_ns = trace_call_end_ns(&row);
    worker.turn_start_ns = worker.last_end_ns ? worker.last_end_ns : row.start_ns;
    for (;; read_call(&row)) {
        require_reading(walker_take(&worker.walker, &row));
        Thread *thread = thread_in_hand();
        if (row.dropped_before)
            worker.turn_start_ns = row.start_ns;
        schedule_choose(thread->lane, pause_before(&row, thread));
        planner_take(&worker.planner, worker.walker.caller, &row);
        thread->last_end_ns = trace_call_end_ns(&row);
        worker.last_end_ns = MAX(worker.last_end_ns, thread->last_end_ns);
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
    TraceProcess process = {0};
    worker.setup = setup;
    if (!executor_start(&setup->settings))
        replay_give_up("cannot load the driver: ", dlerror());
    open_trace();
    if (trace_process(worker.trace, process_id, &process) && process.is_fork) {
        fork_after_starting_driver();
        open_trace();
    }
    schedule_start(&setup->settings, setup->outcomes, &setup->share->in_progress);
    walker_begin(&worker.walker, worker.trace, (WalkerPlan){.thread_size = sizeof(Thread)}, NULL);
    planner_begin(&worker.planner, worker.trace, walker_run(&worker.walker, process.run), &setup->settings,
                  schedule_sink(), &setup->share->memory);
    for (Turn turn; TEMP_FAILURE_RETRY(recv(socket, &turn, sizeof turn, MSG_WAITALL)) == sizeof turn;) {
        take_turn(turn);
        send(socket, "", 1, MSG_NOSIGNAL);
    }
    _exit(0);
}
