/* Making a trace or a sweep file, and deciding whether a file from a stranger is one. */
#include "core/common/claims.h"
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/store/database.h"
#include "core/store/rows.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

extern const char trace_schema[], sweep_schema[];

const FileFormat trace_format = {"trace", trace_schema, 0x43554654 /* "CUFT" */, TRACE_FORMAT};
const FileFormat sweep_format = {"sweep", sweep_schema, 0x43554653 /* "CUFS" */, 1};

enum { HEADER_SIZE = 100, MAX_VALUE_LENGTH = 4 * MiB };

static bool refuse(Database *database, const char *why) {
    database->failed = true;
    return PROBLEM(&database->failure, "%s %s", database->path, why);
}

static bool refuse_with_errno(Database *database, const char *verb) {
    database->failed = true;
    return PROBLEM(&database->failure, "cannot %s %s: %s", verb, database->path, strerror(errno));
}

/* NFS without a lock daemon, and some Windows shares, refuse every lock. */
static bool supports_locks(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct flock probe = {.l_type = F_RDLCK, .l_len = 1};
    bool supported = descriptor < 0 || fcntl(descriptor, F_SETLK, &probe) == 0 || errno == EAGAIN || errno == EACCES;
    if (descriptor >= 0)
        close(descriptor);
    return supported;
}

static bool connect(Database *database, bool writable) {
    /* SQLite gives a meaning of its own to names such as ":memory:" and "file:x". */
    OWNED char *plain_path = heap_format("%s%s", database->path[0] == '/' ? "" : "./", database->path);
    int flags = (writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY) | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(plain_path, &database->connection, flags, supports_locks(plain_path) ? NULL : "unix-none"))
        return database_fail(database);
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_limit(database->connection, SQLITE_LIMIT_LENGTH, MAX_VALUE_LENGTH);
    /* A rollback journal, and no mapping: WAL and mmap both fail on network and Windows drives. Without syncs, a commit
     * survives the death of any process but not of the machine; the writer syncs once, at the end. */
    return database_execute(database, "PRAGMA mmap_size = 0; PRAGMA cell_size_check = ON") &&
           (!writable || database_execute(database, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF"));
}

bool database_check_creatable(const char *path, bool replaces, Problem *problem) {
    struct stat status;
    OWNED char *folder = heap_copy(path);
    if (!*path)
        return PROBLEM(problem, "the name of the output file is empty");
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return PROBLEM(problem, "cannot write to %s: it is not a regular file", path);
    if (claim_is_anothers(path))
        return PROBLEM(problem, "another cufault is writing %s; wait for it, or choose another name with -o", path);
    if (!replaces && lstat(path, &status) == 0)
        return PROBLEM(problem, "%s already exists; choose another name with -o, or replace it with --force", path);
    return access(dirname(folder), W_OK | X_OK) == 0 || PROBLEM(problem, "cannot create %s: %s", path, strerror(errno));
}

/* Making the tables takes longer than a short program runs, so a sweep or a shrink does it once. */
static struct {
    const FileFormat *format;
    unsigned char *bytes;
    size_t length;
} blank;

static bool write_schema(Database *database) {
    const FileFormat *format = database->format;
    OWNED char *stamp = heap_format("BEGIN; PRAGMA application_id = %u; PRAGMA user_version = %u",
                                    format->application_id, format->version);
    sqlite3_int64 length;
    if (!database_execute(database, stamp) || !database_execute(database, format->schema) ||
        !database_execute(database, "COMMIT"))
        return false;
    if (!blank.bytes && (blank.bytes = sqlite3_serialize(database->connection, "main", &length, 0)))
        blank = (__typeof__(blank)){format, blank.bytes, (size_t)length};
    return true;
}

bool database_create(Database *database, const FileFormat *format, const char *path, bool replaces) {
    *database = (Database){.format = format, .path = heap_copy(path)};
    if (!database_check_creatable(path, replaces, &database->failure)) {
        database->failed = true;
        return false;
    }
    struct stat old;
    bool had_file = replaces && stat(path, &old) == 0;
    if (replaces)
        unlink(path);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, had_file ? 0600 : 0666);
    if (descriptor < 0)
        return refuse_with_errno(database, "create");
    bool is_copy = blank.format == format && file_write_at(descriptor, blank.bytes, blank.length, 0);
    bool is_usable = is_copy || blank.format != format || refuse_with_errno(database, "write");
    close(descriptor);
    bool made = is_usable && connect(database, true) && (is_copy || write_schema(database));
    if (!made)
        unlink(path);
    else if (had_file)
        chmod(path, old.st_mode & ALLPERMS);
    return made;
}

static uint32_t big_endian(const unsigned char *bytes) {
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

bool database_has_format(const char *path, const FileFormat *format) {
    struct stat status;
    unsigned char header[HEADER_SIZE];
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    bool has_it =
        file && fread(header, sizeof header, 1, file) == 1 && big_endian(header + 68) == format->application_id;
    if (file)
        fclose(file);
    return has_it;
}

/* SQLite would call most of these "malformed" or "not a database", and take an empty file for an empty database. */
static bool check_header(Database *database) {
    static const char signature[] = "SQLite format 3";
    struct stat status;
    unsigned char header[HEADER_SIZE];
    if (stat(database->path, &status) == 0 && !S_ISREG(status.st_mode))
        return refuse(database, S_ISDIR(status.st_mode) ? "is a folder, not a trace" : "is not a regular file");
    FILE *file = fopen(database->path, "rbe");
    if (!file)
        return refuse_with_errno(database, "read");
    size_t length = fread(header, 1, sizeof header, file);
    fclose(file);
    if (!length)
        return refuse(database, "is empty");
    if (memcmp(header, signature, length < sizeof signature ? length : sizeof signature) != 0)
        return refuse(database, "is not a cufault trace: it is not an SQLite file");
    if (length < sizeof header)
        return refuse(database, "is cut short; copy it again");
    if (big_endian(header + 68) == (database->format == &trace_format ? sweep_format : trace_format).application_id)
        return refuse(database, database->format == &trace_format ? "holds the results of a sweep, and is not a trace"
                                                                  : "is a trace, not the results of a sweep");
    if (big_endian(header + 68) != database->format->application_id)
        return refuse(database, "is not a cufault trace: it is some other SQLite file");
    if (big_endian(header + 60) > database->format->version) {
        OWNED char *why = heap_format("is from a newer cufault: it has format %u, and this one reads up to %u",
                                      big_endian(header + 60), database->format->version);
        return refuse(database, why);
    }
    uint64_t page_size = header[17] == 1 ? 65536 : (uint64_t)header[16] << 8;
    OWNED char *journal = heap_format("%s-journal", database->path);
    if (page_size * big_endian(header + 28) > (uint64_t)status.st_size && access(journal, F_OK) != 0)
        return refuse(database, "is cut short; copy it again");
    return true;
}

bool database_has_table(Database *database, const char *name) {
    return SQL(database, "SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE", "t", name);
}

/* Nothing that cufault reads may be a view, a virtual table or a computed column in disguise. */
static bool check_tables(Database *database) {
    static const char opening[] = "CREATE TABLE ";
    const char *later_tables = strstr(database->format->schema, "-- Older files lack");
    for (const char *table = database->format->schema; (table = strstr(table, opening)); table++) {
        OWNED char *sql = heap_format("%.*s", (int)strcspn(table, ";"), table);
        OWNED char *name = heap_format("%.*s", (int)strcspn(sql + strlen(opening), "("), sql + strlen(opening));
        if (table > later_tables && !database_has_table(database, name))
            continue;
        if (SQL(database, "SELECT count(*) = 1 AND min(sql = ?2) FROM sqlite_master WHERE name = ?1 COLLATE NOCASE",
                "tt", name, sql) != 1) {
            OWNED char *what = heap_format("its table %s is missing or was altered", name);
            return database_damaged(database, what);
        }
    }
    return true;
}

bool database_open(Database *database, const FileFormat *format, const char *path, bool writable) {
    *database = (Database){.format = format, .path = heap_copy(path)};
    return check_header(database) && connect(database, writable) && check_tables(database);
}
