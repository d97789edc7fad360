/* A claim is a lock on one byte of the file's folder, chosen by the file's name. So it needs no file of its own, which
 * a crash would leave behind, and it outlasts the file being replaced. */
#include "core/common/claims.h"

#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/text.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    int folder;
    off_t byte;
} Claim;

static Claim own = {.folder = -1};

static Claim claim_for(const char *path) {
    OWNED char *real = realpath(path, NULL);
    OWNED char *copy = heap_copy(real ? real : path);
    uint64_t name = hash_text(1, text_file_name(copy));
    struct stat status = {0};
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        fstat(folder, &status);
    return (Claim){folder, (off_t)(hash_word(name, status.st_ino) >> 2)};
}

/* A folder cannot be opened for writing, so each holder has a shared lock, and looks for those of others. */
static bool has_other_holder(Claim claim) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = claim.byte, .l_len = 1};
    return fcntl(claim.folder, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool claim_file(const char *path) {
    claim_leave_to_parent();
    own = claim_for(path);
    fcntl(own.folder, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_start = own.byte, .l_len = 1});
    if (!has_other_holder(own))
        return true;
    claim_leave_to_parent();
    own.byte = 0;
    return false;
}

bool claim_is_anothers(const char *path) {
    Claim claim = claim_for(path);
    bool is_taken = claim.byte != own.byte && has_other_holder(claim);
    if (claim.folder >= 0)
        close(claim.folder);
    return is_taken;
}

void claim_leave_to_parent(void) {
    if (own.folder >= 0)
        close(own.folder);
    own.folder = -1;
}
